name: pkgeval
description: Runs one pkgeval command, and keeps its store in the Actions cache unless PKGEVAL_REMOTE is set

inputs:
  arguments:
    description: The command and its options, one argument on each line
    required: true
  store:
    description: The name under which the store is kept. Jobs that run at the same time need different ones.
    default: main
  store-size:
    description: What the store is shrunk to before it is kept, not counting the images
    default: 8GiB
  token:
    description: For answering in pull requests, and for cloning a private repository
    default: ${{ github.token }}

outputs:
  exit-code:
    description: 0 for no regression, 1 for a regression, and more if there is no verdict
    value: ${{ steps.run.outputs.exit-code }}

runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        find Cargo.* harness/build.rs harness/src images configs -type f -print0 | sort -z | xargs -0 sha256sum |
          sha256sum | sed 's/^/hash=/; s/ .*//' >>"$GITHUB_OUTPUT"
        echo "$RUNNER_TEMP/pkgeval/bin" >>"$GITHUB_PATH"
        echo "PKGEVAL_STORE=$RUNNER_TEMP/pkgeval-store" >>"$GITHUB_ENV"

    - id: release
      shell: bash
      # A composite action gets these two only through `env`.
      env:
        REPOSITORY: ${{ github.action_repository }}
        REF: ${{ github.action_ref }}
      run: |
        [[ $REF = v* ]] && grep -qFx "version = \"${REF#v}\"" "$GITHUB_ACTION_PATH/Cargo.toml" || exit 0
        archive=pkgeval-$(uname -m)-unknown-linux-musl.tgz
        url=$GITHUB_SERVER_URL/$REPOSITORY/releases/download/$REF/$archive
        cd "$(mktemp --directory --tmpdir="$RUNNER_TEMP")"
        for file in "$url" "$url.sha256"; do
          if ! curl --fail --silent --show-error --location --retry 3 --max-time 300 --remote-name "$file"; then
            echo "::warning::pkgeval is compiled, since $file cannot be downloaded"
            exit 0
          fi
        done
        sha256sum "$archive" | diff - "$archive.sha256" || { echo "::error::$url fails its checksum"; exit 1; }
        mkdir -p "$RUNNER_TEMP/pkgeval/bin"
        tar --extract --file "$archive" --directory "$RUNNER_TEMP/pkgeval/bin" pkgeval
        echo installed=true >>"$GITHUB_OUTPUT"

    - id: program
      if: steps.release.outputs.installed != 'true'
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/pkgeval
        key: pkgeval-program-${{ runner.arch }}-${{ steps.source.outputs.hash }}

    - if: steps.release.outputs.installed != 'true' && steps.program.outputs.cache-hit != 'true'
      shell: bash
      # The repository may pin an older Rust.
      run: cargo +stable install --locked --path "$GITHUB_ACTION_PATH" --root "$RUNNER_TEMP/pkgeval"

    - if: steps.release.outputs.installed != 'true' && steps.program.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/pkgeval
        key: ${{ steps.program.outputs.cache-primary-key }}

    - id: store
      if: env.PKGEVAL_REMOTE == ''
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/pkgeval-store
        key: pkgeval-store/${{ inputs.store }}/${{ github.run_id }}-${{ github.run_attempt }}-${{ github.job }}
        restore-keys: pkgeval-store/${{ inputs.store }}/

    # An image that is built again gets another id, and the id is a part of every stored step's key.
    - shell: bash
      env:
        IMAGES: images-${{ steps.source.outputs.hash }}.tar
      run: |
        [[ ! -f $PKGEVAL_STORE/$IMAGES ]] || docker load --quiet --input "$PKGEVAL_STORE/$IMAGES"

    # Inputs reach the shell as variables, never as a part of its script.
    - id: run
      shell: bash
      env:
        ARGUMENTS: ${{ inputs.arguments }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: |
        mapfile -t arguments < <(grep . <<<"$ARGUMENTS")
        export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="credential.$GITHUB_SERVER_URL.helper"
        # shellcheck disable=SC2016 # git's own shell expands it.
        export GIT_CONFIG_VALUE_0='!printf "username=x-access-token\npassword=%s\n" "$GITHUB_TOKEN"; :'
        code=0
        pkgeval "${arguments[@]}" || code=$?
        echo "exit-code=$code" >>"$GITHUB_OUTPUT"
        # A shard's regression is for the merge to report.
        [[ $code = 1 && " ${arguments[*]}" = *" --shard"[\ =]* ]] || exit "$code"

    - if: always() && steps.run.outcome != 'skipped' && env.PKGEVAL_REMOTE == ''
      shell: bash
      env:
        SIZE: ${{ inputs.store-size }}
        IMAGES: images-${{ steps.source.outputs.hash }}.tar
      run: |
        pkgeval gc --max-size "$SIZE"
        rm -f "$PKGEVAL_STORE"/images-*.tar
        docker images --format '{{.Repository}}:{{.Tag}}' --filter reference=pkgeval-runner --filter reference=pkgeval-builder |
          xargs --no-run-if-empty docker save --output "$PKGEVAL_STORE/$IMAGES"

    - if: always() && steps.run.outcome != 'skipped' && env.PKGEVAL_REMOTE == ''
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/pkgeval-store
        key: ${{ steps.store.outputs.cache-primary-key }}
