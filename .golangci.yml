version: "2"
run:
  build-tags: [compat, apps]
linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - gochecknoinits
    - gocritic
    - intrange
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    # Imports point down. Each layer lists all that it may import of this module, from the bottom up.
    # Tests may reach further. &name defines a YAML alias for a path, and *name uses it.
    depguard:
      rules:
        # A new folder in internal/ starts in this layer.
        base:
          list-mode: lax
          files:
            - "!$test"
            - ${config-path}/internal/**
            - "!${config-path}/internal/{replication,security,state,storage,monitor,client,cli,sim}/**"
          deny: &upward
            - pkg: github.com/troupe/troupe
              desc: imports must point down the layers in .golangci.yml
          allow:
            - &wire github.com/troupe/troupe/internal/wire
            - &invariant github.com/troupe/troupe/internal/invariant
            - &ring github.com/troupe/troupe/internal/ring
            - &inplace github.com/troupe/troupe/internal/inplace
            - &version github.com/troupe/troupe/internal/version
            - &jvm github.com/troupe/troupe/internal/jvm
            - &memory github.com/troupe/troupe/internal/memory
        # Lower layers use these two, although their folders belong to higher ones.
        vfs-and-histogram:
          list-mode: lax
          files: ["!$test", "${config-path}/internal/{storage/vfs,monitor/histogram}/**"]
          deny: *upward
          allow:
            - *invariant
            - &vfs github.com/troupe/troupe/internal/storage/vfs
            - &histogram github.com/troupe/troupe/internal/monitor/histogram
        # Below security, since logins and permissions depend on who the members and the ensemble are.
        members:
          list-mode: lax
          files: ["!$test", "${config-path}/internal/replication/{membership,identity,lease}/**"]
          deny: *upward
          allow:
            - *wire
            - *invariant
            - &membership github.com/troupe/troupe/internal/replication/membership
            - &identity github.com/troupe/troupe/internal/replication/identity
        security:
          list-mode: lax
          files: ["!$test", "${config-path}/internal/security/**", "!${config-path}/internal/security/access/**"]
          deny: *upward
          allow: [*wire, *invariant, *jvm, *membership, *identity, &security github.com/troupe/troupe/internal/security/]
        state:
          list-mode: lax
          files: ["!$test", "${config-path}/internal/state/**"]
          deny: *upward
          allow:
            - *wire
            - *invariant
            - *ring
            - *inplace
            - &auth github.com/troupe/troupe/internal/security/auth
            - &state github.com/troupe/troupe/internal/state/
        storage:
          list-mode: lax
          files:
            - "!$test"
            - ${config-path}/{wal,snapshot,internal/storage}/**
            - "!${config-path}/internal/storage/{migrate,forcequorum,history}/**"
          deny: *upward
          allow:
            - *wire
            - *invariant
            - *vfs
            - *histogram
            - *identity
            - *state
            - &wal github.com/troupe/troupe/wal
            - &snapshot github.com/troupe/troupe/snapshot
            - &javadata github.com/troupe/troupe/internal/storage/javadata
        # The cores do no I/O. Of storage they know only Java's encoding of a snapshot.
        replication:
          list-mode: lax
          files: ["!$test", "${config-path}/internal/replication/**"]
          deny: *upward
          allow: [*wire, *invariant, *ring, *inplace, *histogram, *state, *javadata, &replication github.com/troupe/troupe/internal/replication/]
        netio-and-configs:
          list-mode: lax
          files: ["!$test", "${config-path}/{netio,configs}/**"]
          deny: *upward
          allow: [*wire, *invariant, *ring, *jvm, *memory, *vfs, *membership, *identity, *security]
        election:
          list-mode: lax
          files: ["!$test", "${config-path}/election/**"]
          deny: *upward
          allow: [*wire, *invariant, *membership, *identity, &netio github.com/troupe/troupe/netio]
        # These read the settings and the state of a whole member.
        monitor-and-tools:
          list-mode: lax
          files:
            - "!$test"
            - ${config-path}/internal/{monitor,security/access}/**
            - ${config-path}/internal/storage/{migrate,forcequorum,history}/**
          deny: *upward
          allow:
            - *wire
            - *invariant
            - *version
            - *memory
            - *security
            - *state
            - *snapshot
            - *wal
            - *replication
            - *netio
            - &configs github.com/troupe/troupe/configs
            - &storage github.com/troupe/troupe/internal/storage/
            - &monitor github.com/troupe/troupe/internal/monitor/
        # The programs that talk to a server from outside.
        clients:
          list-mode: lax
          files: ["!$test", "${config-path}/bench/**", "${config-path}/internal/{client,cli}/**"]
          deny: *upward
          allow:
            - *wire
            - *version
            - *jvm
            - *security
            - *netio
            - *configs
            - *state
            - github.com/troupe/troupe/internal/storage/history
            - github.com/troupe/troupe/internal/monitor/health
            - github.com/troupe/troupe/internal/monitor/report
            - &client github.com/troupe/troupe/internal/client
            - &cli github.com/troupe/troupe/internal/cli/
        # The top layers list what they must not import. cmd may import them all.
        server:
          files: ["!$test", "${config-path}/*.go", "${config-path}/actors/**"]
          deny:
            - &root { pkg: github.com/troupe/troupe$, desc: the root package builds on the actors }
            - { pkg: *client, desc: only the commands and bench use the client }
            - { pkg: *cli, desc: the commands build on the server }
            - { pkg: github.com/troupe/troupe/bench, desc: the commands build on the server }
        # The kit runs whole servers. It imports neither a client nor testing, so its callers choose their own.
        troupetest:
          list-mode: lax
          files: ["!$test", "${config-path}/troupetest/**"]
          deny:
            - { pkg: github.com/troupe/troupe, desc: the kit builds on the server alone }
            - { pkg: testing, desc: troupetest.TB stands for it }
            - { pkg: github.com/go-zookeeper/zk, desc: the kit is for any client }
          allow:
            - github.com/troupe/troupe$
            - github.com/troupe/troupe/actors$
            - *wire
            - *state
            - *netio
            - *configs
            - *monitor
        product:
          files: ["!$test", "${config-path}/**", "!${config-path}/{e2e,internal/sim}/**"]
          deny:
            - { pkg: github.com/troupe/troupe/e2e, desc: only tests may import it }
            - { pkg: github.com/troupe/troupe/internal/sim, desc: only tests may import it }
            - { pkg: github.com/troupe/troupe/troupetest, desc: only tests may import it }

        # Production and the simulator run the same actors, which meet only through env and msg.
        actors-env:
          files: ["!$test", "${config-path}/actors/env/**"]
          deny:
            - { pkg: &actors github.com/troupe/troupe/actors, desc: the other packages in actors/ build on env }
        actors-msg-and-each-actor:
          list-mode: lax
          files: ["!$test", "${config-path}/actors/*/**", "!${config-path}/actors/{env,assembly}/**"]
          deny:
            - { pkg: *actors, desc: actors know each other only through env and msg }
          allow:
            - github.com/troupe/troupe/actors/env$
            - github.com/troupe/troupe/actors/msg$
        assembly-and-simulator:
          files: ["${config-path}/{actors/assembly,internal/sim}/**"]
          deny:
            - *root
            - { pkg: github.com/troupe/troupe/actors$, desc: it is the wiring for production }
        protoactor:
          files: ["${config-path}/**", "!${config-path}/actors/*.go"]
          deny:
            - { pkg: github.com/asynkron/protoactor-go, desc: only package actors may use it }
        gnet:
          files: ["${config-path}/**", "!${config-path}/netio/**", "!${config-path}/e2e/benchmark/floor/**"]
          deny:
            - { pkg: github.com/panjf2000/gnet, desc: of the product only package netio may use it }
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
