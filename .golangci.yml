version: "2"

linters:
  default: standard
  enable: [errorlint, gocritic, misspell, revive, unconvert, unparam]
  settings:
    misspell:
      ignore-rules: [mosquitto]
  exclusions:
    # Closing what was only read, and printing to a terminal, have no failure to act on.
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
