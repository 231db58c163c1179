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

// IsTopic reports whether a message can be published to the topic.
func IsTopic(topic string) bool { return isText(topic) && !strings.ContainsAny(topic, "+#") }

// IsFilter reports whether the topic, which may have wildcards, can be subscribed to.
func IsFilter(filter string) bool {
	levels := strings.Split(filter, "/")
	for i, level := range levels {
		if wildcard := level == "+" || level == "#" && i == len(levels)-1; !wildcard && strings.ContainsAny(level, "+#") {
			return false
		}
	}
	return isText(filter)
}
