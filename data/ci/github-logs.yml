      - name: Show the whole logs
        if: ${{ failure() }}
        run: |
          shopt -s nullglob
          for log in "$RUNNER_TEMP"/warpwheel/build/matrix/*/{build,test}.log; do
            echo "::group::${log##*/matrix/}"
            sed 's/^/| /' "$log"
            echo "::endgroup::"
          done
