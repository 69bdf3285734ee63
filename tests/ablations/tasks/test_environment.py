import platform

from ablations.tasks.environment import processor

CORE = "processor\t: {}\ncpu family\t: {}\nmodel\t\t: {}\nmodel name\t: AMD EPYC\n\n"


def test_two_generations_under_one_name_are_told_apart(tmp_path):
    found = []
    for family, model in ((25, 1), (26, 2)):
        (tmp_path / "cpuinfo").write_text("".join(CORE.format(n, family, model) for n in (0, 1)))
        found.append(processor(tmp_path / "cpuinfo"))
    assert found == [
        {"hardware": "AMD EPYC", "processor": "cpu family 25, model 1"},
        {"hardware": "AMD EPYC", "processor": "cpu family 26, model 2"},
    ]


def test_a_processor_without_a_name_gets_the_platforms(tmp_path):
    name = platform.processor() or platform.machine()
    assert processor(tmp_path / "cpuinfo") == {"hardware": name}
    (tmp_path / "cpuinfo").write_text("processor\t: 0\nCPU part\t: 0xd0c\n")
    assert processor(tmp_path / "cpuinfo") == {"hardware": name, "processor": "CPU part 0xd0c"}
