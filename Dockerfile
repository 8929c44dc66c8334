# The sandbox's default image: Claude Code and everyday development tools.
#
# The launcher embeds this file and builds it through the Engine API, so it keeps to the legacy
# builder's syntax and needs nothing from its context but entrypoint.sh.

# Any Debian or Ubuntu image will do, CUDA's included.
ARG BASE=debian:trixie-slim
FROM ${BASE}

USER root

# Certificates (PEM text) of a TLS-inspecting proxy. Only the build trusts them.
ARG EXTRA_CA=
ARG DEBIAN_FRONTEND=noninteractive

# `image-step COMMAND` runs one installing step with EXTRA_CA trusted, then drops the caches and
# every setuid and setgid bit in the same layer.
RUN printf '%s\n' '#!/bin/sh' 'set -eu' \
        'if [ -n "${EXTRA_CA:-}" ]; then' \
        '    export SSL_CERT_FILE=/tmp/build-ca.pem NODE_EXTRA_CA_CERTS=/tmp/build-ca.pem' \
        '    export APT_CONFIG=/tmp/build-apt.conf' \
        '    echo "$EXTRA_CA" >$SSL_CERT_FILE' \
        '    cat /etc/ssl/certs/ca-certificates.crt >>$SSL_CERT_FILE 2>/dev/null || true' \
        '    echo "Acquire::https::CaInfo \"$SSL_CERT_FILE\";" >$APT_CONFIG' \
        'fi' \
        'sh -euc "$1"' \
        'rm -rf /tmp/build-* /root/.npm /var/lib/apt/lists/* /var/cache/apt/archives/*.deb' \
        'find / -xdev -type f -perm /6000 -exec chmod ug-s {} +' \
        >/usr/local/sbin/image-step \
    && chmod 755 /usr/local/sbin/image-step

RUN image-step 'apt-get update && apt-get install -y --no-install-recommends \
        ca-certificates curl wget git git-lfs openssh-client \
        python3 python3-dev python3-pip python3-venv python-is-python3 \
        nodejs npm \
        build-essential pkg-config \
        bash-completion file jq less nano procps ripgrep unzip xz-utils zip'

# Claude Code is one native executable, published on npm for each platform. Taking that package
# directly runs no install script, and works with the old Node.js of some CUDA images.
ARG CLAUDE_CODE_VERSION=2.1.358
RUN image-step 'package=@anthropic-ai/claude-code-linux-$(node -p process.arch) \
    && npm install --global --ignore-scripts --no-audit --no-fund "$package@$CLAUDE_CODE_VERSION" \
    && ln -sf "$(npm root --global)/$package/claude" /usr/local/bin/claude \
    && /usr/local/bin/claude --version'

# Extra apt packages, separated by spaces. Slim images lack the folders of manual pages, and a
# package that makes links there, as Java's do, would fail to install.
ARG PACKAGES=
RUN mkdir -p $(seq -f /usr/share/man/man%g 8); [ -z "$PACKAGES" ] \
    || image-step 'apt-get update && apt-get install -y --no-install-recommends $PACKAGES'

# The launcher brings its own user. This one is for plain `docker run`, where the entrypoint writes
# the hooks and their logs itself. Ubuntu's images already have a user with uid 1000.
RUN rm /usr/local/sbin/image-step \
    && if taken=$(id -nu 1000 2>/dev/null); then userdel "$taken"; fi \
    && useradd --create-home --uid 1000 --user-group --shell /bin/bash claude \
    && install -d -o claude -g claude /workspace /etc/claude-code /var/log/security

ENV LANG=C.UTF-8 DISABLE_AUTOUPDATER=1
USER claude
WORKDIR /workspace
ENTRYPOINT ["/bin/sh", "/usr/local/bin/entrypoint.sh"]
CMD ["claude"]

COPY entrypoint.sh /usr/local/bin/entrypoint.sh
