#!/bin/sh
# The install.sh of a feature that goes before all others, so that their downloads pass a proxy that
# inspects TLS. It has the image trust authorities.crt, which lies beside it.
set -eu

# A later feature may have the distribution make its bundle anew, from one of these folders.
mkdir -p /usr/local/share/ca-certificates
cp authorities.crt /usr/local/share/ca-certificates/claude-sandbox.crt
anchors=/etc/pki/ca-trust/source/anchors
[ ! -d $anchors ] || cp authorities.crt $anchors/claude-sandbox.crt

for bundle in /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt \
    /etc/ssl/ca-bundle.pem; do
    [ ! -f $bundle ] || cat authorities.crt >>$bundle
done
