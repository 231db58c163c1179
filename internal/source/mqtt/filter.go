package mqtt

import "strings"

// matches reports whether a subscription to the filter is sent the messages of a topic.
func matches(filter, topic string) bool {
	// A shared subscription names its group first. $queue is EMQX's form, with no group.
	if rest, ok := strings.CutPrefix(filter, "$share/"); ok {
		_, filter, _ = strings.Cut(rest, "/")
	} else {
		filter = strings.TrimPrefix(filter, "$queue/")
	}
	// No wildcard stands for the first level of the broker's own topics.
	if strings.HasPrefix(topic, "$") && !strings.HasPrefix(filter, "$") {
		return false
	}
	for filter != "#" {
		want, filterRest, filterGoesOn := strings.Cut(filter, "/")
		level, topicRest, topicGoesOn := strings.Cut(topic, "/")
		if want != "+" && want != level {
			return false
		}
		if !filterGoesOn || !topicGoesOn {
			// "a/#" also matches "a".
			return filterGoesOn == topicGoesOn || filterRest == "#"
		}
		filter, topic = filterRest, topicRest
	}
	return true
}
