"""Makes this folder's data with an edged whose standing queries' files have version 1.

usage: make.py EDGED

It runs queries.txt over events.jsonl in three parts, with a restart after each. It keeps the queries'
files after the first part (early) and the second (late), the logs after the second, and all the results.
"""
import datetime, json, os, random, re, shutil, subprocess, sys, tempfile, time

here, node = os.path.dirname(os.path.abspath(__file__)), tempfile.mkdtemp()
os.environ.update(EDGED_DIR=node, TZ="UTC")


def edged(*args, text=None):
    return subprocess.run([sys.argv[1], *args], input=text, text=True, check=True, capture_output=True).stdout


def run(events, first=lambda: None):
    daemon = subprocess.Popen([sys.argv[1], "run"], stderr=subprocess.DEVNULL)
    try:
        while subprocess.run([sys.argv[1], "query", "FROM s, towns, out LIMIT 0"], capture_output=True).returncode:
            time.sleep(0.2)
        first()
        edged("publish", "s", text="".join(events))
        results, calm = None, 0
        while calm < 10:
            time.sleep(1)
            last, results = results, edged("query", "--format", "csv", "FROM out ORDER BY ALL")
            calm = calm + 1 if results == last else 0
        print(edged("watch", "list"))
        return results
    finally:
        daemon.terminate()
        daemon.wait()


def create():
    for line in open(f"{here}/queries.txt"):
        name, rest = line.strip().split("\t")
        words, rest = re.match(r"((?:[DR]STREAM |DISTINCT )*)(.*)", rest).groups()
        edged("watch", "create", name, "--into", "out", "--from", "start" if name == "mixed" else "now", f"SELECT {words}'{name}' AS q, {rest}")


def keep(folder, name):
    shutil.rmtree(f"{here}/{name}", ignore_errors=True)
    shutil.copytree(f"{node}/state/{folder}", f"{here}/{name}")


random.seed(1)
events, at = [], datetime.datetime(2020, 10, 24, 8)
for _ in range(210):
    at += datetime.timedelta(minutes=random.choice([0, 1, 3, 7, 11, 19, 29]))
    value = None if random.random() < 0.1 else random.randint(-60, 60)
    event = dict(ts=at.isoformat(), k=random.choice("nnsew"), v=value, f=random.randint(-40, 40) / 8, d=random.randint(0, 9999) / 100, ok=random.random() < 0.7)
    events.append(json.dumps(event, separators=(",", ":")) + "\n")
open(f"{here}/events.jsonl", "w").writelines(events)

edged("init", "--name", "hub")
for name in ["edged.toml", "towns.csv"]:
    shutil.copy(f"{here}/{name}", node)
run(events[:70], create)
keep("watches", "early")
run(events[70:140])
keep("watches", "late")
keep("streams", "streams")
open(f"{here}/results.csv", "w").write(run(events[140:]))
shutil.rmtree(node)
