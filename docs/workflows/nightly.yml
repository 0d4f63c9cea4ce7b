# Runs assertions.toml every night in four shards, which claim their packages as they go. Nothing is built twice.
name: Nightly assertions

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly-assertions

# All jobs share one store. The credentials can list, get, put and delete below that prefix.
env:
  PKGEVAL_REMOTE: s3://BUCKET/pkgeval
  AWS_REGION: us-east-1
  AWS_ACCESS_KEY_ID: ${{ secrets.PKGEVAL_WRITER_ID }}
  AWS_SECRET_ACCESS_KEY: ${{ secrets.PKGEVAL_WRITER_KEY }}

jobs:
  plan:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: OWNER/pkgeval@TAG
        with:
          arguments: |
            plan
            --config=assertions.toml
            --save=plan
            --shards=4
      - uses: actions/upload-artifact@v4
        with:
          name: plan
          path: plan
          overwrite: true

  build:
    needs: plan
    runs-on: ubuntu-latest
    timeout-minutes: 360
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v4
        with:
          name: plan
          path: plan
      - uses: OWNER/pkgeval@TAG
        with:
          arguments: |
            build
            --config=assertions.toml
            --plan=plan
      - uses: actions/upload-artifact@v4
        with:
          name: built-plan
          path: plan
          overwrite: true

  shard:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 360
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v4
        with:
          name: built-plan
          path: plan
      - uses: OWNER/pkgeval@TAG
        with:
          arguments: |
            run
            --config=assertions.toml
            --plan=plan
            --shard=${{ matrix.shard }}/4
            --out=shard
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: shard
          overwrite: true

  merge:
    needs: [build, shard]
    if: ${{ !cancelled() && needs.build.result == 'success' }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
      - id: merge
        uses: OWNER/pkgeval@TAG
        with:
          arguments: |
            merge
            shard-1
            shard-2
            shard-3
            shard-4
            --out=report
      - if: ${{ !cancelled() && hashFiles('report/results.json') }}
        run: |
          pkgeval history report --config assertions.toml --out report/series.html
          pkgeval report report --format html --out report/report.html || [ $? = 1 ]
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: report
          overwrite: true
      - if: ${{ !cancelled() }}
        run: pkgeval gc --max-remote-size 500GiB
