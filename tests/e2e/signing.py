"""Verifies a DSSE envelope with securesystemslib, and prints its payload."""

import json
import sys
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from securesystemslib.dsse import Envelope
from securesystemslib.signer import SSlibKey

envelope_json, private_pem, public_pem = (Path(path).read_bytes() for path in sys.argv[1:])
envelope = Envelope.from_dict(json.loads(envelope_json))
public = serialization.load_pem_public_key(public_pem)
assert serialization.load_pem_private_key(private_pem, None).public_key() == public

(key_id,) = envelope.signatures
envelope.verify([SSlibKey.from_crypto(public, keyid=key_id)], threshold=1)
print(envelope.payload.decode())
