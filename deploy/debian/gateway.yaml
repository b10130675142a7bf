# The gateway's settings. All are optional; /usr/share/doc/muster/docs/running.md lists them.
keepFinished: 720h
