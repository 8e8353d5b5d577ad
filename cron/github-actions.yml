# The nightly run on GitHub Actions: copy it to .github/workflows/orphan-sweep.yml. See
# docs/containers.md. Nothing on the runner lasts, so the catalog's ledger must be in PostgreSQL.
name: orphan-sweep

on:
  schedule:
    # GitHub may drop a scheduled run. The second does nothing if the first finished the night.
    - cron: "7 4,6 * * *"
  workflow_dispatch:

permissions:
  contents: read
  packages: read

concurrency: orphan-sweep

jobs:
  sweep:
    runs-on: ubuntu-latest
    # Longer than the catalog's "time_limit", which ends a run in good order.
    timeout-minutes: 270
    env:
      IMAGE: ${{ vars.ORPHAN_SWEEP_IMAGE }}
    steps:
      - uses: actions/checkout@v5
        with:
          sparse-checkout: orphan-sweep
          persist-credentials: false
      - name: Log in to the image's registry
        env:
          TOKEN: ${{ github.token }}
        run: printenv TOKEN | docker login "${IMAGE%%/*}" --username "$GITHUB_ACTOR" --password-stdin
      - name: Sweep
        env:
          DATABASE_URL: ${{ secrets.DATABASE_URL }}
          LEDGER_URL: ${{ secrets.LEDGER_URL }}
          LEDGER_SECRET: ${{ secrets.LEDGER_SECRET }}
          HEARTBEAT_URL: ${{ secrets.HEARTBEAT_URL }}
        # With exec, the signal of a cancelled job reaches the program.
        run: >-
          exec docker run --rm --read-only --user 65532:65532
          --cap-drop ALL --security-opt no-new-privileges
          --env DATABASE_URL --env LEDGER_URL --env LEDGER_SECRET --env HEARTBEAT_URL
          --volume "$PWD/orphan-sweep:/etc/orphan-sweep:ro"
          "$IMAGE" run
