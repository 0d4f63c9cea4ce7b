# Answers comments such as "@pkgeval `runtests()`" on the pull requests of a compiler or a package.
name: pkgeval

on:
  issue_comment:
    types: [created]

permissions:
  contents: read
  pull-requests: write
  statuses: write

# The nightly run's store, with credentials that can only list and get.
env:
  PKGEVAL_REMOTE: s3://BUCKET/pkgeval
  AWS_REGION: us-east-1
  AWS_ACCESS_KEY_ID: ${{ secrets.PKGEVAL_READER_ID }}
  AWS_SECRET_ACCESS_KEY: ${{ secrets.PKGEVAL_READER_KEY }}

jobs:
  evaluate:
    # This only saves a runner's time. pkgeval itself checks for write access.
    if: >-
      github.event.issue.pull_request &&
      (contains(github.event.comment.body, '@pkgeval') || contains(github.event.comment.body, '@nanosoldier'))
    runs-on: ubuntu-latest
    timeout-minutes: 360
    steps:
      # The configuration comes from the default branch, never from the pull request.
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: OWNER/pkgeval@TAG
        with:
          # This counts only without a remote.
          store: pull-requests
          arguments: |
            pr
            --event=${{ github.event_path }}
            --out=report
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: report
          if-no-files-found: ignore
