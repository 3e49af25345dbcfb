# shellcheck shell=bash
say "Checking the dependencies' bans, sources and licences"
need cargo-deny
for workspace in . plugins; do
    deny=("$PROCTOR_TOOLS/cargo-deny/bin/cargo-deny" --locked --manifest-path "$ROOT/$workspace/Cargo.toml")
    # Proctor's own crates name no licence, and cargo-deny can excuse that only for all crates at once.
    "${deny[@]}" check --config "$ROOT/deny.toml" --allow unlicensed --allow no-license-field bans licenses sources
    "${deny[@]}" list --config "$ROOT/deny.toml" --format json | python3 -c '
import json, sys
others = [crate for crate in json.load(sys.stdin)["unlicensed"] if "path+file:" not in crate]
sys.exit(f"error: these dependencies name no licence: {others}" if others else 0)'
done
