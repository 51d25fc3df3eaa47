"""jobgauge run: the command behaves as if it had been started directly."""
import contextlib
import json
import os
import pty
import resource
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.processes import child_named, state
from support.programs import JOBGAUGE, environment, jobgauge, wait_until

PATH = {"PATH": "/usr/bin:/bin"}
RUN = [JOBGAUGE, "run", "--quiet", "--"]

# Prints each signal that it gets, and ends at SIGUSR2.
LISTENER = [sys.executable, "-Suc", """
import os, signal
signals = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
signal.pthread_sigmask(signal.SIG_BLOCK, signals)
print(os.getpid())
while (number := signal.sigwait(signals)) != signal.SIGUSR2:
    print(int(number))
"""]


@contextlib.contextmanager
def running(*command, **options):
    """The command's first line is its pid."""
    with subprocess.Popen([*RUN, *command], env=environment(**PATH), text=True, process_group=0,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) as run:
        try:
            yield run, int(run.stdout.readline())
        finally:
            run.kill()


def test_input_output_arguments_and_status():
    script = 'cat; printf "[%s]" "$@"; echo complaint >&2; exit 7'
    result = jobgauge("run", "--quiet", "--", "sh", "-c", script, "sh", "", "--", "--json", "-h",
                      "\udcff", status=7, env=PATH, input="text\n", errors="surrogateescape")
    assert (result.stdout, result.stderr) == ("text\n[][--][--json][-h][\udcff]", "complaint\n")
    assert jobgauge("run", "echo", "--quiet", "--", "x", env=PATH).stdout == "--quiet -- x\n"


def test_commands_that_cannot_run(tmp_path):
    (tmp_path / "plain").write_text("echo ran\n")
    path = {"PATH": tmp_path}
    assert jobgauge("run", "nothing", status=127).stderr == "jobgauge: nothing: command not found\n"
    assert "No such file" in jobgauge("run", tmp_path / "nothing", status=127).stderr
    assert "Permission denied" in jobgauge("run", "plain", status=126, env=path).stderr
    jobgauge("run", tmp_path, status=126)
    assert "name a command" in jobgauge("run", "--", status=2).stderr
    (tmp_path / "plain").chmod(0o755)
    assert jobgauge("run", "plain", env=path).stdout == "ran\n"


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV, signal.SIGINT, signal.SIGPIPE])
def test_death_by_a_signal_stays_that(tmp_path, number):
    script = f"ulimit -c 0; kill -{int(number)} $$"
    result = jobgauge("run", "--json", "r.json", "--", "sh", "-c", script, status=-number, env=PATH,
                      cwd=tmp_path)
    record = json.loads((tmp_path / "r.json").read_text())
    assert (record["state"], record["signal"], record["exit_code"]) == ("failed", number, None)
    assert "failed" in result.stderr


def test_what_is_inherited_is_unchanged():
    def prepare():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_NOFILE, (77, 5000))
        os.dup2(1, 9)
        os.close(0)

    def seen(*prefix):
        commands = [["grep", "-E", "^(Sig[BI]|Umask|NSpgid|NSsid|Max)", "-h", "/proc/self/status",
                     "/proc/self/limits"], ["ls", "/proc/self/fd"], ["env"]]
        return [subprocess.run([*prefix, *command], env=environment(**PATH), preexec_fn=prepare,
                               close_fds=False, stdout=subprocess.PIPE, check=True).stdout
                for command in commands]
    assert seen(*RUN) == seen()


def test_a_pipe_closes_when_the_command_closes_it():
    with running("sh", "-c", "echo $$; exec >&-; read line") as (run, _):
        assert run.stdout.read() == ""
        run.stdin.write("\n")
        run.stdin.close()
        assert run.wait(20) == 0


def test_each_signal_arrives_once():
    numbers = [signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGCHLD,
               signal.SIGTSTP, signal.SIGCONT, signal.SIGRTMIN]
    with running(*LISTENER) as (run, _):
        for number in numbers:
            for send in os.killpg, os.kill:
                send(run.pid, number)
                assert int(run.stdout.readline()) == number
                # Only then is the next one a signal of its own, and not merged with this one.
                os.kill(run.pid, signal.SIGRTMAX)
                assert int(run.stdout.readline()) == signal.SIGRTMAX
        run.send_signal(signal.SIGUSR2)
        assert (run.stdout.read(), run.wait(20)) == ("", 0)


def test_sigkill_takes_the_command_and_the_helpers_along():
    with running(*LISTENER) as (run, pid):
        others = [pid, child_named(run.pid, "gauge-sampler"), child_named(run.pid, "gauge-witness")]
        assert all(others)
        run.kill()
        wait_until(lambda: all(state(other) == "Z" for other in others))


def test_it_stops_and_goes_on_with_the_command():
    with running("sh", "-c", "echo $$; read line; exit 4") as (run, pid):
        for stop, resumed in (signal.SIGSTOP, pid), (signal.SIGTSTP, run.pid):
            os.kill(resumed, stop)
            assert os.waitid(os.P_PID, run.pid, os.WSTOPPED).si_status == stop
            os.kill(resumed, signal.SIGCONT)
            wait_until(lambda: "T" not in (state(pid), state(run.pid)))
        run.stdin.close()
        assert run.wait(20) == 4


def test_a_terminal_with_job_control():
    shell, terminal = pty.fork()
    if shell == 0:
        os.execve("/bin/bash", ["bash", "--norc", "--noediting", "+o", "history"],
                  environment(**PATH, PS1="prompt> "))
    unread = ""

    def type_and_see(keys, *texts):
        nonlocal unread
        os.write(terminal, keys.encode())
        for text in texts:
            while text not in unread:
                assert select.select([terminal], [], [], 30)[0], unread
                unread += os.read(terminal, 4096).decode(errors="replace")
            unread = unread.partition(text)[2]
    try:
        type_and_see(f"{JOBGAUGE} run -- sed s/i/o/ /dev/tty\nping\n", "pong")
        type_and_see("\x1a", "Stopped", "prompt> ")
        type_and_see("fg\n", "/dev/tty")
        type_and_see("ping\n", "pong")
        type_and_see("\x03", "CPU", "prompt> ")
        type_and_see("echo status $?\n", "status 130")
    finally:
        os.close(terminal)
        os.waitpid(shell, 0)


@pytest.mark.parametrize("helper", ["gauge-sampler", "gauge-witness"])
def test_the_command_outlives_a_helper(helper):
    with running(*LISTENER, stderr=subprocess.PIPE) as (run, _):
        os.kill(child_named(run.pid, helper), signal.SIGKILL)
        run.send_signal(signal.SIGUSR2)
        assert run.wait(20) == 0
        assert ("measuring failed" in run.stderr.read()) == (helper == "gauge-sampler")


def test_a_hung_sampler_does_not_hold_it():
    with running(*LISTENER, stderr=subprocess.PIPE) as (run, pid):
        os.kill(child_named(run.pid, "gauge-sampler"), signal.SIGSTOP)
        run.send_signal(signal.SIGUSR2)
        wait_until(lambda: not Path(f"/proc/{pid}").exists())
        run.send_signal(signal.SIGINT)
        assert run.wait(60) == 0
        assert "did not finish in time" in run.stderr.read()


def test_the_command_runs_whatever_else_is_wrong(tmp_path):
    (tmp_path / "bad.conf").write_text("intervall = 5\n")
    result = jobgauge("run", "env", env={**PATH, "JOBGAUGE_CONFIG": tmp_path / "bad.conf"})
    assert "intervall" in result.stderr and "bad.conf" in result.stdout
    result = jobgauge("run", "--root", tmp_path / "none", "echo", "ran", env=PATH)
    assert result.stdout == "ran\n" and "unmeasured" in result.stderr
    result = jobgauge("run", "--quiet", "--json", tmp_path / "no/file", "true", env=PATH)
    assert "cannot write" in result.stderr and "CPU" in result.stderr
