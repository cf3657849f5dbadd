"""What choosing methods costs the application's threads is counted as the agent's."""

import pytest

from support.jvm import read_records

# Interfaces with some 1,100 methods in all, and no code to run.
LATE = "CallableStatement Connection DatabaseMetaData PreparedStatement ResultSet Statement"


@pytest.mark.one_jdk
@pytest.mark.parametrize("engine", ["probes", "events"])
def test_matching_the_methods_of_a_new_class_is_counted(java, engine, tmp_path):
    """The patterns are so slow that matching dwarfs both the loading and the agent's start."""
    config = tmp_path / "jvmpulse.conf"
    slow = "java.sql." + "********".join(["", "e", "t", "a", "none"])
    config.write_text("".join(f"methods={slow}{i}\n" for i in range(200)))
    options = f"config={config},method_engine={engine},file=out,cpu=off,wall=off,alloc=off,lock=off"
    names = [f"java.sql.{name}" for name in LATE.split()]
    result = java.run("jvmpulse.harness.timed.LateClasses", *names, options=options)
    status = read_records(result.cwd / "out", "AgentStatus")[-1]
    assert status["agentCpuNanos"] >= 0.8 * result.measured["cpuNanos"]
