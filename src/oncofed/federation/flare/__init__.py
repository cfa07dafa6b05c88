"""NVIDIA FLARE as a carrier of bytes. No FLARE process reads a study's data or holds a mask key.

    oncofed (coordinator) - controller - FLARE server =mutual TLS= executor - oncofed (site)

Each dash is a local socket. `server` and `client` run inside FLARE's processes; the rest outside.
"""
