"""What doctor says under Slurm's PrivateData. scontrol and systemctl are stand-ins; the system
tests hold the same against real Slurm."""
import os
import pwd
import re

import pytest

from support.programs import jobgauge

SLURMDBD = "AccountingStorageType=accounting_storage/slurmdbd\n"
# Only root and the agent's user may ask, so the agent's is whichever of them runs the tests.
AGENT = pwd.getpwuid(os.getuid()) if os.getuid() else pwd.getpwnam("nobody")
GRANT = f"sacctmgr add user {AGENT.pw_name} account=jobgauge adminlevel=operator"


def findings(report):
    return re.findall(r"^  (\w+) +(Slurm(?:'s PrivateData| shows).*)", report, re.M)


def doctor(node, settings, scontrol="exit 1", user=AGENT.pw_name):
    node.command("scontrol", scontrol)
    commands = node.command("systemctl", f"echo User={user}; echo LoadState=loaded")
    return findings(jobgauge("doctor", "--slurm-conf", node.write("slurm.conf", settings),
                             env={"PATH": commands}).stdout)


def controller(uid, level):
    return (f"echo 'UserName={AGENT.pw_name}({uid}) DefAccount=jobgauge DefWckey=(null) "
            f"AdminLevel={level}'")


@pytest.mark.parametrize("scontrol, mark, words", [
    ("echo No users currently cached in Slurm.", "fix", GRANT),
    (controller(AGENT.pw_uid, "None"), "fix", GRANT),
    (controller(4294967294, "Operator"), "fix", f"by its uid here, {AGENT.pw_uid}"),
    (controller(AGENT.pw_uid, "Operator"), "ok", AGENT.pw_name),
    (controller(AGENT.pw_uid, "Administrator"), "ok", AGENT.pw_name),
    ("exit 1", "note", GRANT),
])
def test_the_agents_user_is_checked(node, scontrol, mark, words):
    ((found, text),) = doctor(node, SLURMDBD + "privatedata=Usage,Jobs\n", scontrol)
    assert found == mark and words in text


def test_without_slurmdbd_the_agent_must_be_root_or_slurms_user(node):
    ((mark, text),) = doctor(node, "PrivateData=jobs\n")
    assert mark == "fix" and "User=root" in text
    assert doctor(node, "PrivateData=jobs\n", user="")[0][0] == "ok"
    assert doctor(node, f"PrivateData=jobs\nSlurmUser={AGENT.pw_name}\n")[0][0] == "ok"


def test_other_private_data_needs_nothing(node):
    assert doctor(node, "PrivateData=usage,users\n#PrivateData=jobs\n") == []


def test_a_saved_node_is_told_the_grant_and_nothing_is_asked(node):
    node.write("etc/slurm/slurm.conf", SLURMDBD + "PrivateData=jobs\n")
    for name in ("scontrol", "systemctl"):
        commands = node.command(name, f"touch {node}/asked")
    ((mark, text),) = findings(jobgauge("doctor", "--root", node, env={"PATH": commands}).stdout)
    assert mark == "note" and "add user jobgauge-agent" in text
    assert not (node.root / "asked").exists()
