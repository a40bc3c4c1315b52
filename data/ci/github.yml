# Written by `warpwheel plan --format github`. Run that again when the matrix changes.
name: Wheels

on:
  push:
#if branches
    branches: @branches@
#end
    tags: ["**"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  WARPWHEEL_CACHE_SIZE: 2G # each group's share of the repository's cache
  MSYS2_ARG_CONV_EXCL: "*" # or bash on Windows takes a flag such as /O2 for a path

jobs:
  build:
    name: Build ${{ matrix.platform }} ${{ matrix.group }}
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
@groups@
    steps:
@setup@
      - name: Keep the toolkits
        uses: actions/cache@v5
        with:
          path: ${{ runner.temp }}/warpwheel/home/toolkits
          key: warpwheel-toolkits:${{ matrix.platform }}:${{ matrix.toolkit }}:${{ hashFiles('**/pyproject.toml') }}
          restore-keys: "warpwheel-toolkits:${{ matrix.platform }}:${{ matrix.toolkit }}:"
      - name: Restore the objects
        id: objects
        uses: actions/cache/restore@v5
        with:
          path: ${{ runner.temp }}/warpwheel/cache
          key: warpwheel-objects:${{ matrix.platform }}:${{ matrix.group }}:${{ github.run_id }}.${{ github.run_attempt }}
          restore-keys: "warpwheel-objects:${{ matrix.platform }}:${{ matrix.group }}:"
#if sccache
      - name: Install sccache, and give it the address and token of the Actions cache
        uses: mozilla-actions/sccache-action@v0.0.11
#end
      - name: Build
        env:
          PLATFORM: ${{ matrix.platform }}
#if upload
          GROUP: ${{ matrix.group }}
#end
#if sccache
          SCCACHE_GHA_ENABLED: "on"
#end
#if secrets
@secrets@
#end
#if upload
        run: |
          warpwheel build @arguments@ --platform "$PLATFORM" --group "$GROUP" \
            --build-dir "$RUNNER_TEMP/warpwheel/build" --cells-to "$RUNNER_TEMP/warpwheel/cells"
#end
#if !upload
        run: |
          warpwheel build @arguments@ --platform "$PLATFORM" \
            --build-dir "$RUNNER_TEMP/warpwheel/build" --out-dir "$RUNNER_TEMP/warpwheel/dist"
      - name: Check
        run: warpwheel check "$RUNNER_TEMP"/warpwheel/dist/*.whl
#end
@logs@
      - name: Save the objects, also those of a failed build
        if: ${{ !cancelled() && steps.objects.outcome == 'success' }}
        uses: actions/cache/save@v5
        with:
          path: ${{ runner.temp }}/warpwheel/cache
          key: ${{ steps.objects.outputs.cache-primary-key }}
#if upload
      - name: Upload the cells
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: cells-${{ matrix.platform }}-${{ matrix.group }}
          path: ${{ runner.temp }}/warpwheel/cells
          if-no-files-found: error
          compression-level: 0
          retention-days: 7
          overwrite: true

  merge:
    name: Merge and check ${{ matrix.platform }}
    needs: build
    if: ${{ !cancelled() }} # a failure on one platform does not stop the others
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
@platforms@
    steps:
@setup@
      - name: Download the cells
        uses: actions/download-artifact@v8
        with:
          pattern: cells-${{ matrix.platform }}-*
          path: ${{ runner.temp }}/warpwheel/cells
      - name: Merge and test; a missing cell is an error
        env:
          PLATFORM: ${{ matrix.platform }}
#if secrets
@secrets@
#end
        run: |
          warpwheel build @arguments@ --platform "$PLATFORM" \
            --build-dir "$RUNNER_TEMP/warpwheel/build" \
            --cells-from "$RUNNER_TEMP/warpwheel/cells" --out-dir "$RUNNER_TEMP/warpwheel/dist"
@logs@
      - name: Check
        run: warpwheel check @check-flags@"$RUNNER_TEMP"/warpwheel/dist/*.whl
      - name: Upload the wheels
        uses: actions/upload-artifact@v7
        with:
          name: wheels-${{ matrix.platform }}
          path: ${{ runner.temp }}/warpwheel/dist/*.whl
          if-no-files-found: error
          compression-level: 0
          overwrite: true
#if test-artifacts
      - name: Upload what the tests left
        if: ${{ matrix.test-artifacts }}
        uses: actions/upload-artifact@v7
        with:
          name: tests-${{ matrix.platform }}
          path: ${{ runner.temp }}/warpwheel/dist/tests
          if-no-files-found: error
          overwrite: true
#end
#end
#if publish

  publish:
    name: Publish
    needs: [build, merge]
    if: ${{ github.event_name == 'push' && github.ref_type == 'tag' }}
    runs-on: ubuntu-24.04
    environment: @environment@
    permissions:
      id-token: write # for trusted publishing
    steps:
@downloads@
      - name: Collect the wheels
        run: |
          # Each platform has its own copy of a pure wheel.
          mkdir dist
          for wheel in wheels/*/*.whl; do
            [[ -e dist/${wheel##*/} ]] || mv "$wheel" dist/
          done
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: dist
#if repository-url
          repository-url: @repository-url@
#end
#end
