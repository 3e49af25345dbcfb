#!/usr/bin/env bash
# Makes new keys in the current folder, then user.creds, and server.conf for a server that admits it.
set -euo pipefail

# Prints a NATS key: the bytes in the arguments, the last 32 of the input, and their CRC-16.
nkey() {
    local bytes byte crc=0
    read -ra bytes <<<"$* $(tail -c 32 | od -An -v -tu1 -w32)"
    for byte in "${bytes[@]}"; do
        crc=$((crc ^ byte << 8))
        for _ in {1..8}; do crc=$(((crc << 1 ^ (crc >> 15) * 0x1021) & 0xffff)); done
    done
    printf %02X "${bytes[@]}" $((crc & 255)) $((crc >> 8)) | basenc -d --base16 | base32 -w0 | tr -d =
}

# NAME PREFIX: makes NAME.pem, and prints its public key.
new_key() {
    openssl genpkey -algorithm ed25519 -out "$1.pem"
    openssl pkey -in "$1.pem" -pubout -outform DER | nkey "$2"
}

encode() { basenc --base64url -w0 | tr -d =; }

# SIGNER SUBJECT TYPE FIELDS, where SIGNER names both a key's file and the variable with its public key.
jwt() {
    local claims="{\"iss\":\"${!1}\",\"sub\":\"$2\",\"nats\":{$4\"type\":\"$3\",\"version\":2}}"
    printf %s.%s "$(encode <<<'{"typ":"JWT","alg":"ed25519-nkey"}')" "$(encode <<<"$claims")" >signed
    echo "$(<signed).$(openssl pkeyutl -sign -rawin -inkey "$1.pem" -in signed | encode)"
}

operator=$(new_key operator 112)
system=$(new_key system 0)
account=$(new_key account 0)
user=$(new_key user 160)
traffic='"subs":-1,"data":-1,"payload":-1'
storage='"mem_storage":-1,"disk_storage":-1,"streams":-1,"consumer":-1'

cat >server.conf <<END
operator: "$(jwt operator "$operator" operator '')"
system_account: "$system"
resolver: MEMORY
resolver_preload: {
  $system: "$(jwt operator "$system" account "\"limits\":{$traffic,\"conn\":-1},")"
  $account: "$(jwt operator "$account" account "\"limits\":{$traffic,\"conn\":-1,$storage},")"
}
END

cat >user.creds <<END
-----BEGIN NATS USER JWT-----
$(jwt account "$user" user "$traffic,")
------END NATS USER JWT------

-----BEGIN USER NKEY SEED-----
$(openssl pkey -in user.pem -outform DER | nkey 149 0)
------END USER NKEY SEED------
END
