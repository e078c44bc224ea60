# `goreleaser release --snapshot --clean` builds everything into dist/.
version: 2
project_name: chela

before:
  hooks:
    - go run ./internal/cli/manual build

builds:
  - main: ./cmd/chela
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X chela/internal/cli.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - format_overrides:
      - {goos: windows, formats: [zip]}
    files:
      - LICENSE
      - README.md
      - CHANGELOG.md
      - docs/*
      - {src: build/completions/*, dst: completions, strip_parent: true}
      - {src: build/man/*, dst: man, strip_parent: true}

nfpms:
  - formats: [deb, rpm]
    maintainer: The chela authors
    description: A terminal AI agent for coding and personal work
    license: MIT
    section: devel
    recommends: [git, ca-certificates]
    suggests: [chromium]
    contents:
      - {src: build/man/*.1, dst: /usr/share/man/man1/}
      - {src: build/completions/chela.bash, dst: /usr/share/bash-completion/completions/chela}
      - {src: build/completions/chela.fish, dst: /usr/share/fish/vendor_completions.d/chela.fish}
      - {src: build/completions/_chela, dst: /usr/share/zsh/vendor-completions/_chela, packager: deb}
      - {src: build/completions/_chela, dst: /usr/share/zsh/site-functions/_chela, packager: rpm}
      - {src: docs/*, dst: /usr/share/doc/chela/}
      - {src: CHANGELOG.md, dst: /usr/share/doc/chela/CHANGELOG.md}
      - {src: LICENSE, dst: /usr/share/doc/chela/copyright}

checksum:
  name_template: checksums.txt

snapshot:
  version_template: "0.1.0-dev.{{ .ShortCommit }}"

changelog:
  disable: true
