// Package consoletest drives the console in a real Chromium, as its user would.
package consoletest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// timeout bounds each step, so that a test fails with the page's text and does not hang.
const timeout = time.Minute

// Screen is a size of window.
type Screen struct {
	Name          string
	Width, Height int64
}

// The screens for which the console is made.
var (
	Laptop = Screen{"laptop", 1440, 900}
	Phone  = Screen{"phone", 390, 844}
)

// Page is a tab. Its test fails if the browser logs anything, or if it asks for anything from a host that was not visited.
type Page struct {
	t   testing.TB
	ctx context.Context

	mu         sync.Mutex
	hosts      []string
	complaints []string
}

// Open starts Chromium, which can reach only 127.0.0.1. Without it the test is skipped, or with CI=true fails.
func Open(t testing.TB) *Page {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("CI must have Chromium: %v", err)
	} else if err != nil {
		t.Skipf("needs Chromium: %v", err)
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		// The sandbox needs user namespaces, which a container may lack.
		chromedp.NoSandbox,
	)...)
	p := &Page{t: t}
	p.ctx, _ = chromedp.NewContext(ctx, chromedp.WithListener(p.hear))
	t.Cleanup(func() {
		_ = chromedp.Cancel(p.ctx) // if it will not close, stop kills it
		stop()
		for _, complaint := range p.Complaints() {
			t.Errorf("the browser says: %s", complaint)
		}
	})
	// The browser lives as long as the context of its first action.
	p.must(chromedp.Do(p.ctx))
	_, err = chromedp.Call(p.ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	p.must(err)
	p.Resize(Laptop)
	return p
}

func (p *Page) hear(event any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch e := event.(type) {
	case *log.EventEntryAdded:
		p.complaints = append(p.complaints, e.Entry.Text+" "+e.Entry.URL)
	case *runtime.EventConsoleAPICalled:
		p.complaints = append(p.complaints, fmt.Sprintf("console.%s was called", e.Type))
	case *runtime.EventExceptionThrown:
		p.complaints = append(p.complaints, (&chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}).Error())
	case *network.EventRequestWillBeSent:
		// A data: address is its own content.
		if u, err := url.Parse(e.Request.URL); err != nil || u.Scheme != "data" && !slices.Contains(p.hosts, u.Host) {
			p.complaints = append(p.complaints, "an outside request for "+e.Request.URL)
		}
	}
}

// Complaints takes those so far, for a test that means to cause some.
func (p *Page) Complaints() (taken []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	taken, p.complaints = p.complaints, nil
	return taken
}

func (p *Page) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func try[T any](p *Page, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(p.ctx, timeout)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func run[T any](p *Page, action chromedp.Action[T]) T {
	p.t.Helper()
	value, err := try(p, action)
	p.must(err)
	return value
}

// Eval returns the value of a JavaScript expression, or of its promise.
func Eval[T any](p *Page, expression string) T {
	p.t.Helper()
	return run(p, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// Until waits for a JavaScript expression to be true, even across a reload.
func (p *Page) Until(expression string) {
	p.t.Helper()
	for deadline, tick := time.Now().Add(timeout), time.Tick(50*time.Millisecond); ; <-tick {
		holds, err := try(p, chromedp.Evaluate[bool](expression))
		if holds {
			return
		} else if time.Now().After(deadline) {
			p.t.Fatalf("never true: %s (%v)\nThe page has:\n%s", expression, err, Eval[string](p, "document.body.innerText"))
		}
	}
}

// Visit loads an address afresh.
func (p *Page) Visit(address string) {
	p.t.Helper()
	u, err := url.Parse(address)
	p.must(err)
	p.mu.Lock()
	p.hosts = append(p.hosts, u.Host)
	p.mu.Unlock()
	run(p, chromedp.Steps(chromedp.Navigate("about:blank"), chromedp.Navigate(address)))
}

func literal[T string | []string](value T) []byte {
	text, _ := json.Marshal(value) // strings cannot fail
	return text
}

// shown is an expression for the visible elements that match a selector and hold all the texts.
func shown(selector string, texts ...string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%s)].filter((e) => e.checkVisibility({ visibilityProperty: true }) && %s.every((text) => e.textContent.includes(text)))",
		literal(selector), literal(append(texts, "")))
}

// See waits for a visible element that holds all the texts.
func (p *Page) See(selector string, texts ...string) {
	p.t.Helper()
	p.Until(shown(selector, texts...) + ".length > 0")
}

// SeeNo waits until no such element is visible.
func (p *Page) SeeNo(selector string, texts ...string) {
	p.t.Helper()
	p.Until(shown(selector, texts...) + ".length === 0")
}

// SeeOnly waits until the visible elements that match have just these texts, in order.
func (p *Page) SeeOnly(selector string, texts ...string) {
	p.t.Helper()
	p.Until(fmt.Sprintf("JSON.stringify(%s.map((e) => e.textContent)) === JSON.stringify(%s)", shown(selector), literal(texts)))
}

// Click waits for such an element, and clicks its middle with the mouse.
func (p *Page) Click(selector string, texts ...string) {
	p.t.Helper()
	p.See(selector, texts...)
	at := Eval[[2]float64](p, `((e) => {
		e.scrollIntoView({ block: 'center' });
		const { x, y, width, height } = e.getBoundingClientRect();
		return [x + width / 2, y + height / 2];
	})(`+shown(selector, texts...)+"[0])")
	run(p, chromedp.MouseClickXY(at[0], at[1]))
}

// View goes to one by its title.
func (p *Page) View(title string) {
	p.t.Helper()
	p.Click("nav a", title)
	p.See("nav [aria-current]", title)
}

// Press presses keys, as in package kb.
func (p *Page) Press(keys string, modifiers ...kb.Modifier) {
	p.t.Helper()
	// Only after a raw press does Chromium drop the character of a key that the page has handled, as for a keyboard.
	raw := func(e *input.DispatchKeyEventParams) {
		if e.Type == input.DispatchKeyEventTypeKeyDown {
			e.Type = input.DispatchKeyEventTypeRawKeyDown
		}
	}
	run(p, chromedp.KeyEvent(keys, chromedp.KeyModifiers(modifiers...), raw))
}

// Type replaces the text of the field that has the focus.
func (p *Page) Type(text string) {
	p.t.Helper()
	p.Press("a", kb.ModifierCtrl)
	_, err := chromedp.Call(p.ctx, input.InsertText, input.InsertTextParams{Text: text})
	p.must(err)
}

// Ask runs SQL in the editor of the present view.
func (p *Page) Ask(sql string) {
	p.t.Helper()
	p.Click("textarea")
	p.Type(sql)
	p.Press(kb.Enter, kb.ModifierCtrl)
}

// Resize returns once the page has been drawn at the new size.
func (p *Page) Resize(s Screen) {
	p.t.Helper()
	var options []chromedp.EmulateViewportOption
	if s == Phone {
		options = append(options, chromedp.EmulateMobile)
	}
	run(p, chromedp.EmulateViewport(s.Width, s.Height, options...))
	p.settle()
}

// settle waits for the frames in which the page follows a change, and for its transitions.
func (p *Page) settle() {
	p.t.Helper()
	Eval[bool](p, strings.Repeat("new Promise(requestAnimationFrame).then(() => ", 4)+"true))))")
	p.Until("!document.getAnimations().some((a) => a instanceof CSSTransition)")
}

// Prefer sets the system's theme, light or dark.
func (p *Page) Prefer(theme string) {
	p.t.Helper()
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}}})
	p.must(err)
}

// Picture returns the window as a PNG.
func (p *Page) Picture() []byte {
	p.t.Helper()
	run(p, chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, 0, 0))
	p.settle()
	return run(p, chromedp.CaptureScreenshot())
}

// Downloads returns a new folder, to which they go from now on.
func (p *Page) Downloads() string {
	p.t.Helper()
	dir := p.t.TempDir()
	_, err := chromedp.CallBrowser(p.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: dir})
	p.must(err)
	return dir
}
