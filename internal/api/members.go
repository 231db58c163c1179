package api

import (
	"context"

	"github.com/edged/edged/privacy"
)

// Members is the part of a [Service] that lists and changes who is trusted.
type Members interface {
	// Members lists nodes, users and revoked members by name.
	Members(ctx context.Context) ([]Member, error)
	SetMember(ctx context.Context, req SetRequest) (Outcome, error)
	Revoke(ctx context.Context, req RevokeRequest) (Outcome, error)
	ImportKey(ctx context.Context, req ImportRequest) (Outcome, error)
}

// Member is a node or a user. One that is revoked has no level and no tags.
type Member struct {
	Name    string        `json:"name"`
	User    bool          `json:"user"`
	Revoked bool          `json:"revoked"`
	Level   privacy.Level `json:"level"`
	Tags    []string      `json:"tags"`
	// KeyHolder is a node's own word that it holds the cluster key.
	KeyHolder bool `json:"key_holder"`
}

// SetRequest changes a member's certificate. What is nil is kept.
type SetRequest struct {
	Name  string         `json:"name"`
	Level *privacy.Level `json:"level"`
	Tags  *[]string      `json:"tags"`
}

// RevokeRequest names the member to expel, or the token.
type RevokeRequest struct {
	Name string `json:"name"`
}

// ImportRequest holds an exported cluster key.
type ImportRequest struct {
	Key string `json:"key"`
}

// Outcome is a member after a change, and how far the change has spread.
type Outcome struct {
	Member Member `json:"member"`
	// Unreached names the nodes that have yet to store it.
	Unreached []string `json:"unreached,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`
}
