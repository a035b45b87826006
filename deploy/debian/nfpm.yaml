# scripts/dist sets the variables. STAGE is the tarball's directory.
name: pooler
arch: ${GOARCH}
version: ${DEB_VERSION}
version_schema: none
section: database
priority: optional
maintainer: pooler maintainers <root@localhost>
description: |
  PostgreSQL connection pooler
  Session, transaction and statement pooling, with PgBouncer's configuration
  and console. Settings, prepared statements, LISTEN, advisory locks and
  temporary tables stay with their client in every mode.
umask: 0o022
# The maintainer scripts call deb-systemd-invoke and adduser.
depends: [init-system-helpers]
deb:
  predepends: [adduser]
scripts:
  preinstall: deploy/debian/preinst
  postinstall: deploy/debian/postinst
  preremove: deploy/debian/prerm
  postremove: deploy/debian/postrm
contents:
  - {src: "${STAGE}/pooler", dst: /usr/bin/pooler, expand: true}
  - {src: deploy/debian/pooler.service, dst: /lib/systemd/system/pooler.service}
  - src: deploy/debian/pooler.toml
    dst: /etc/pooler/pooler.toml
    type: config|noreplace
    file_info: {group: pooler, mode: 0o640}
  - src: configs/userlist.txt
    dst: /etc/pooler/userlist.txt
    type: config|noreplace
    file_info: {group: pooler, mode: 0o640}
  - {src: "${STAGE}/completions/pooler.bash", dst: /usr/share/bash-completion/completions/pooler, expand: true}
  - {src: "${STAGE}/completions/pooler.fish", dst: /usr/share/fish/vendor_completions.d/pooler.fish, expand: true}
  - {src: "${STAGE}/completions/pooler.zsh", dst: /usr/share/zsh/vendor-completions/_pooler, expand: true}
  # Minimal systems drop everything in /usr/share/doc that has another name.
  - {src: "${STAGE}/THIRD_PARTY_NOTICES", dst: /usr/share/doc/pooler/copyright, expand: true}
  - {src: README.md, dst: /usr/share/doc/pooler/README.md}
  - {src: CONTRIBUTING.md, dst: /usr/share/doc/pooler/CONTRIBUTING.md}
  - {src: docs, dst: /usr/share/doc/pooler/docs, type: tree}
  - {src: configs, dst: /usr/share/doc/pooler/configs, type: tree}
