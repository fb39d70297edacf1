"""Usage: postgres_node.py PROGRAMS

Runs a new PostgreSQL cluster in the current folder until SIGTERM, on a free loopback port. SIGUSR1
takes the server down, and SIGUSR2 brings it back.
"""

import os
import pwd
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

LOOPBACK = "127.0.0.1"
SIGNALS = {signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2}


def leave_root() -> None:
    """PostgreSQL refuses to run as root."""
    if os.getuid() == 0:
        account = pwd.getpwnam("nobody")
        os.chown(".", account.pw_uid, account.pw_gid)
        os.setgroups([])
        os.setgid(account.pw_gid)
        os.setuid(account.pw_uid)


def create_cluster(programs: str, port: int) -> None:
    Path("password").write_text("ferry-secret")
    initdb = "-D data -U ferry --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync"
    openssl = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost "
        "-addext subjectAltName=DNS:localhost -addext basicConstraints=critical,CA:FALSE "
        "-keyout data/server.key -out data/server.crt"
    )
    for program, arguments in ((f"{programs}/initdb", initdb), ("openssl", openssl)):
        done = subprocess.run([program, *arguments.split()], capture_output=True, check=False)
        if done.returncode:
            sys.exit(done.stderr.decode())
    Path("data/postgresql.auto.conf").write_text(
        f"listen_addresses = '{LOOPBACK}'\nport = {port}\nunix_socket_directories = ''\n"
        "ssl = on\nfsync = off\nlog_min_messages = panic\n"
    )


def start(programs: str, port: int) -> subprocess.Popen[bytes]:
    server = subprocess.Popen([f"{programs}/postgres", "-D", "data"])
    is_ready = [f"{programs}/pg_isready", "-q", "-h", LOOPBACK, "-p", str(port), "-U", "ferry"]
    while subprocess.run(is_ready, check=False).returncode:
        if server.poll() is not None:
            sys.exit("postgres did not start")
        time.sleep(0.05)
    return server


def main(programs: str) -> None:
    with socket.create_server((LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    leave_root()
    create_cluster(programs, port)
    # The server sets its own signal mask.
    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    server = start(programs, port)
    url = f"postgresql://ferry:ferry-secret@{LOOPBACK}:{port}/postgres"
    print(f"listening on {url} {os.getpid()}", flush=True)
    while True:
        received = signal.sigwait(SIGNALS)
        server.send_signal(signal.SIGINT)
        server.wait()
        if received == signal.SIGTERM:
            return
        if received == signal.SIGUSR2:
            server = start(programs, port)


if __name__ == "__main__":
    main(*sys.argv[1:])
