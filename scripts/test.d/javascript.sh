# shellcheck shell=bash
say "Testing the JavaScript template"
need node
node --no-warnings --experimental-vm-modules "$ROOT/tests/javascript/agent.test.mjs"
