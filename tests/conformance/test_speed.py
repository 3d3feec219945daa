"""`mortise check --speed`. Times are compared only with a built-in delay."""

import os
import re
import shutil
import unittest
import zipfile

from programs import BUILD, TOOL, scratch
from reading_reports import ECCENTRIC, PLUGINS, TEST_PLUGINS, check, page, report

THROUGHPUT = ["write/sequential", "read/sequential", "read/parallel"]
LATENCY = ["stat/small", "read/small", "read/random", "write/small"]
LATENCY += ["list/small", "remove/small"]
BRIEF = ("--speed", "--quick")


def options(**values):
    return [f"--option={name}={value}" for name, value in values.items()]


class Stores(unittest.TestCase):
    def setUp(self):
        self.root = scratch()
        self.store = [f"--dso={ECCENTRIC}", f"--root=eccentric://{self.root}", *BRIEF]

    def tearDown(self):
        self.assertEqual(os.listdir(self.root), [])

    def test_no_figure_is_better_than_the_stores_delay_allows(self):
        found = report(*self.store, "--filter=speed/*", *options(delay_ms=5))
        self.assertEqual(found["cases"], [])
        speed = found["speed"]["eccentric"]
        self.assertEqual(list(speed["throughput"]), THROUGHPUT)
        self.assertEqual(list(speed["latency"]), LATENCY)
        for name, figure in speed["throughput"].items():
            self.assertGreaterEqual(figure["median_seconds"], 0.005, name)
            moved = figure["bytes_per_second"] * figure["median_seconds"]
            self.assertAlmostEqual(moved / figure["bytes"], 1)
        for name, figure in speed["latency"].items():
            self.assertGreaterEqual(figure["median_seconds"], 0.005, name)
            self.assertGreaterEqual(figure["p95_seconds"], figure["median_seconds"])
            # It stops when its fifth of a second is spent.
            self.assertIn(figure["count"], range(1, 41), name)

    def test_the_host_reads_ahead_as_it_does_for_users(self):
        # The plugin tells of a read on the host's own threads by dying of it.
        flags = [flag for flag in self.store if flag != "--quick"]
        flags += ["--filter=speed/read/sequential"]
        flags += options(delay_ms=20, room=16 << 20, defect="keeps_to_one_thread")
        found = report(*flags, status=1)
        self.assertIn("another thread", found["cases"][0]["output"])
        self.assertIn("read-ahead applies", found["speed"]["eccentric"]["method"])
        found = report(*flags, "--quick", *options(host_read_ahead_mib=0))
        self.assertIn("host_read_ahead_mib", found["speed"]["eccentric"]["method"])

    def test_a_slow_store_gets_a_small_file(self):
        found = report(*self.store, "--filter=speed/write/seq*", *options(delay_ms=200))
        written = found["speed"]["eccentric"]["throughput"]["write/sequential"]
        self.assertEqual(written["bytes"], 64 << 10)

    def test_a_store_that_fills_up_is_no_failure(self):
        found = report(*self.store, "--filter=speed/write/seq*", *options(room=70000))
        written = found["speed"]["eccentric"]["throughput"]["write/sequential"]
        self.assertEqual(written["bytes"], 64 << 10)

    def test_a_wrong_byte_fails_each_measurement_that_reads(self):
        flags = ["--filter=speed/read/*", "--filter=speed/write/*"]
        found = report(*self.store, *flags, *options(defect="garbles"), status=1)
        rules = [case["rule"]["id"] for case in found["cases"]]
        self.assertEqual(rules, ["read-bytes"] * 6)
        self.assertEqual(found["speed"]["eccentric"]["throughput"], {})

    def test_a_crash_is_a_result_with_a_command_that_repeats_it(self):
        flags = ["--filter=speed/*/small", *options(defect="crashes")]
        found = report(*self.store, *flags, status=1)
        crashed = found["cases"][0]
        self.assertEqual(crashed["name"], "eccentric/speed/read/small")
        self.assertEqual(crashed["outcome"], "crash")
        self.assertIn("remove/small", found["speed"]["eccentric"]["latency"])
        again = check(*crashed["rerun"].split()[2:], status=1)
        self.assertIn("CRASH eccentric/speed/read/small", again)

    def test_a_hang_is_a_time_out(self):
        flags = [*self.store, "--timeout=2", "--filter=speed/read/small"]
        found = report(*flags, *options(defect="hangs"), status=1)
        self.assertEqual(found["summary"]["timeout"], 1)

    def test_a_read_only_store_is_measured_on_what_expect_names(self):
        folder = scratch()
        (folder / "content/dir").mkdir(parents=True)
        with zipfile.ZipFile(folder / "a.zip", "w") as bundle:
            for name, size in (("large", (2 << 20) + 5), ("dir/small", 9), ("nil", 0)):
                (folder / "content" / name).write_bytes(os.urandom(size))
                bundle.write(folder / "content" / name, name)
        flags = [f"--root=bundle://{folder}/a.zip!/", *BRIEF, "--filter=speed/*"]
        speed = report(*flags, f"--expect={folder}/content")["speed"]["bundle"]
        self.assertEqual(list(speed["throughput"]), THROUGHPUT[1:])
        self.assertEqual(speed["throughput"]["read/parallel"]["bytes"], (2 << 20) + 5)
        self.assertEqual(list(speed["latency"]), [*LATENCY[:3], "list/small"])
        self.assertEqual(set(speed["untimed"].values()), {"does not claim write"})
        self.assertIn("there is no --expect", check(*flags, status=1))

    def test_the_figures_are_in_every_format(self):
        flags = ["--scheme=mem", *BRIEF, "--filter=speed/write/*"]
        rate, time = r"[\d.]+ [kMG]?B/s", r"[\d.]+ [nµm]?s"
        text = check(*flags)
        self.assertRegex(text, rf"write/sequential +{rate} ")
        self.assertRegex(text, rf"write/small +{time} +{time} +\d+ ")
        rates, times = (t.rows()[1] for t in page(*flags).all("table", "speed"))
        self.assertRegex(" ".join(rates), rf"^write/sequential.* {rate}$")
        self.assertRegex(" ".join(times), rf"^write/small.* {time} {time} \d+$")
        junit = check(*flags, "--format=junit")
        self.assertIn('"speed.latency.write/small.median_seconds"', junit)


class Choice(unittest.TestCase):
    def listed(self, *flags):
        text = check("--scheme=mem", "--device=reference", "--list", *flags)
        return re.findall(r"(?m)^(\S+/speed/\S+)\t", text)

    def test_nothing_is_measured_unasked(self):
        self.assertEqual(self.listed(), [])

    def test_a_filter_narrows_it_with_or_without_the_word_speed(self):
        for glob in ("op/Abs", "*/Abs", "speed/op/Abs", "reference:0/op/Abs"):
            names = self.listed("--speed", f"--filter={glob}")
            self.assertEqual(names, ["reference:0/speed/op/Abs"], glob)
        names = self.listed("--speed", "--filter=write/*")
        self.assertEqual(names, ["mem/speed/write/sequential", "mem/speed/write/small"])

    def test_a_filter_of_cases_alone_leaves_their_subject_measured(self):
        names = self.listed("--speed", "--filter=rename/*")
        self.assertEqual(names, [f"mem/speed/{n}" for n in THROUGHPUT + LATENCY])

    def test_measurements_do_not_count_as_cases_that_passed(self):
        flags = ["--scheme=mem", *BRIEF, "--filter=speed/stat/*"]
        found = report(*flags, "--filter=size/above-2-gib", status=1)
        self.assertEqual((found["summary"]["pass"], found["summary"]["skip"]), (0, 1))


class Devices(unittest.TestCase):
    NPU = (f"--dso={ECCENTRIC}", "--device=eccentric-npu", *BRIEF)

    def relu(self, *flags, **settings):
        found = report(*self.NPU, "--filter=speed/op/Relu", *flags, **settings)
        return found["speed"]["eccentric-npu:0"]["kernels"]["Relu"]["float32"]

    def test_the_wait_for_the_queue_is_timed_beside_cpu(self):
        figure = self.relu(*options(delay_ms=3))
        self.assertGreaterEqual(figure["median_seconds"], 0.003)
        ratio = figure["cpu_median_seconds"] / figure["median_seconds"]
        self.assertAlmostEqual(figure["ratio"], ratio)

    def test_only_its_own_kernels_are_timed_and_at_a_models_size(self):
        flags = [f"--filter=speed/op/{op}" for op in ("Relu", "Gelu", "MatMul")]
        speed = report(*self.NPU, *flags)["speed"]["eccentric-npu:0"]
        self.assertEqual(
            {op: list(dtypes) for op, dtypes in speed["kernels"].items()},
            {"Relu": ["float32"]},
        )
        what = speed["kernels"]["Relu"]["float32"]["what"]
        self.assertEqual(what, "Relu of float32[1,64,56,56]")
        self.assertEqual(len(speed["untimed"]), 2)

    def test_a_small_or_slow_device_gets_a_smaller_size(self):
        self.assertIn("small size", self.relu(*options(room=4096))["remark"])
        slow = self.relu(*options(delay_ms=100), "--timeout=6")
        self.assertIn("too slow", slow["remark"])

    def test_a_launch_that_fails_fails_the_run(self):
        flags = [*self.NPU, "--filter=speed/op/Relu", *options(defect="fails")]
        self.assertIn("FAIL eccentric-npu:0/speed/op/Relu", check(*flags, status=1))

    def test_the_time_of_a_wrong_kernel_is_marked(self):
        figure = self.relu("--filter=op/Relu", status=1)
        self.assertEqual(figure["remark"], "its results are wrong")

    def test_it_says_if_cpu_is_not_installed(self):
        tree = scratch()
        for file in (TOOL, BUILD / "lib/libmortise.so.1", PLUGINS / "reference.so"):
            copy = tree / file.relative_to(BUILD)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)
        figure = self.relu(tool=tree / "bin/mortise")
        self.assertEqual(figure["remark"], "the cpu plugin is not installed")
        self.assertIsNone(figure["ratio"])

    def test_a_vendors_op_is_timed_and_cpu_is_said_to_lack_it(self):
        flags = [f"--dso={TEST_PLUGINS}/broken.so", *BRIEF, "--filter=speed/*.MatMul"]
        text = check(
            *flags,
            MORTISE_BROKEN_BASE=PLUGINS / "reference.so",
            MORTISE_BROKEN_DEFECT="own_op_of_revision_1",
        )
        self.assertRegex(text, r"fused.MatMul +float32 .* - +- .*cpu has no such")

    def test_outputs_that_a_kernel_sizes_and_scratch_memory_are_served(self):
        flags = [f"--dso={TEST_PLUGINS}/async.so", *BRIEF, "--filter=speed/op/Sum"]
        self.assertRegex(check(*flags), r"Sum +float32 ")
        flags = ["--device=cpu", *BRIEF, "--filter=speed/op/BooleanMask"]
        self.assertRegex(check(*flags), r"BooleanMask +float32 ")

    def test_a_composite_has_none(self):
        text = check(
            "--device=parallel",
            *BRIEF,
            "--filter=binary/one-export",
            "--filter=speed/*",
        )
        self.assertIn("a composite device has no kernels of its own", text)
