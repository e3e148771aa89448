"""A real Slurm of one node, on loopback, whose daemons and files are the test's own."""

import contextlib
import getpass
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

SETTINGS = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MailProg=/bin/true
KillWait=1
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=4000
PartitionName=main Nodes=node Default=YES
PartitionName=short Nodes=node MaxTime=5
"""


def slurm(*words):
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout.strip()


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextlib.contextmanager
def single_node():
    found = {
        name: shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") for name in ("munged", "slurmctld", "slurmd")
    }
    if not all(found.values()) or not shutil.which("sbatch"):
        pytest.skip("Slurm is not installed; on Debian: slurmctld slurmd slurm-client munge")
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # a socket's path must be short
        with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
            ports = [one.getsockname()[1], other.getsockname()[1]]
        host = socket.gethostname().partition(".")[0]
        (folder / "slurm.conf").write_text(
            SETTINGS.format(host=host, ports=ports, user=getpass.getuser(), folder=folder)
        )
        (folder / "key").touch(0o600)
        (folder / "key").write_bytes(os.urandom(128))
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("SLURM_CONF", str(folder / "slurm.conf"))

        def start(name, *options):
            log = stack.enter_context((folder / f"{name}.log").open("w"))
            daemon = stack.enter_context(subprocess.Popen([found[name], *options], stdout=log, stderr=log))
            stack.callback(daemon.terminate)

        files = [f"--{name}-file={folder / name}" for name in ("key", "pid", "seed")]
        start("munged", "--foreground", "--force", f"--socket={folder}/munge", *files)
        until((folder / "munge").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D", "-N", "node")
        until(lambda: slurm("sinfo", "--noheader", "--partition=main", "--format=%T") == "idle")
        yield
        slurm("scancel", f"--user={os.getuid()}")
        until(lambda: not slurm("squeue", "--noheader"))
