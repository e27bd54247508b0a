"""The symx command, and machines without a compiler. It takes the command and the folder of examples."""

import ctypes.util
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np

COMMAND, EXAMPLES = sys.argv.pop(1), Path(sys.argv.pop(1))
FIXTURE = Path(__file__).absolute().parent / "data" / "format1.symx"


def diffused(u, dt):
    p = np.pad(u, 1)
    return u + dt * (p[2:, 1:-1] + p[:-2, 1:-1] + p[1:-1, 2:] + p[1:-1, :-2] - 4 * u)


class CommandTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="größe ")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("SYMX")}
        self.env.update(HOME=scratch.name, XDG_CACHE_HOME=str(self.folder / "cache"))
        self.start(EXAMPLES / "save_diffusion", "f.symx")
        self.u = np.asfortranarray(np.random.default_rng(1).random((60, 40)))
        np.save(self.folder / "u.npy", self.u)

    def start(self, *words, status=0):
        result = subprocess.run(
            words, cwd=self.folder, env=self.env, capture_output=True, text=True, check=False
        )
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result.stderr if status else result.stdout

    def symx(self, *words, status=0):
        return self.start(COMMAND, *words, status=status)

    def assert_runs(self):
        self.symx("run", "f.symx", "u.npy", "0.1", "-o", "next.npy", "-o", "total.npy")
        np.testing.assert_allclose(np.load(self.folder / "next.npy"), diffused(self.u, 0.1), rtol=1e-13)


class Command(CommandTest):
    def test_info_says_what_to_install(self):
        text = self.symx("info", "--flags", "cxx=absent,math=fast")
        self.assertRegex(text, r"(?s)cpu_level=.*OpenBLAS.*C\+\+ +not found.*math=fast.*To install.*g\+\+")

    def test_show_runs_nothing_and_needs_no_trust(self):
        self.assertRegex(
            self.symx("show", "f.symx"), r"input   u: float64\(\?, \?\)\ninput   dt: float64\(\)"
        )
        self.assertIn("code of cube(v)", self.symx("show", FIXTURE))
        self.assertIn("trust", self.symx("run", FIXTURE, status=1))
        self.assertIn(" 0 entries", self.symx("cache"))

    def test_run_takes_files_numbers_and_archives(self):
        self.assert_runs()
        np.savez(self.folder / "in.npz", dt=0.2, u=self.u)
        self.symx("run", "f.symx", "in.npz", "-o", "out.npz", "--save", "f.symx")
        with np.load(self.folder / "out.npz") as out:
            self.assertAlmostEqual(float(out["total"]), diffused(self.u, 0.2).sum())
        with np.load(self.folder / "f.symx") as saved:
            self.assertEqual(saved["arrays/1"], 0.2)
        np.save(self.folder / "one.npy", np.ones((1, 1), "f4"))
        self.assertEqual(self.symx("run", "f.symx", "one.npy", "-0.5").split(), ["[[3.]]", "3.0"])

    def test_mistakes_are_named_and_lose_nothing(self):
        for words, status, message in [
            (["u.npy"], 2, "2 arguments (u, dt)"),
            (["u.npy", "fast"], 2, "'fast', for dt"),
            (["absent.npy", "1"], 1, "absent.npy"),
            (["u.npy", "u.npy"], 1, "rank 0"),
            (["u.npy", "1", "-o", "a.npy"], 2, "2 outputs"),
            (["u.npy", "1", "-o", "a.npy", "-o", "./f.symx"], 2, "named twice"),
            (["u.npy", "1", "--save", "u.npy"], 2, "overwrite"),
            (["u.npy", "1", "-o", "no/a.npz"], 2, "no folder"),
            (["u.npy", "1", "--flags", "devise=gpu"], 1, "Did you mean 'device'"),
        ]:
            self.assertIn(message, self.symx("run", "f.symx", *words, status=status))
        self.assertIn("Subcommands", self.symx(status=2))
        self.assert_runs()

    def test_cache_is_sized_and_cleared(self):
        self.assert_runs()
        self.assertRegex(self.symx("cache", "size"), r"has [1-9]\d* entries, [1-9]\d+ bytes")
        self.assertRegex(self.symx("cache", "clear"), "loses [1-9]")
        self.assertIn(" 0 entries", self.symx("cache"))

    def test_compile_takes_shapes_beyond_this_machines_memory(self):
        self.assertRegex(self.symx("compile", "f.symx", "1000000x1000000", "1"), "^[1-9]")

    def test_compile_needs_a_cache_to_write(self):
        self.assertIn(
            "kernel cache",
            self.symx("compile", "f.symx", "9x9", "1", "--flags", "cache_dir=u.npy/c", status=1),
        )


class WithoutACompiler(CommandTest):
    """The login node's compiler is a link on its PATH. The other node has neither that nor NVRTC."""

    def setUp(self):
        super().setUp()
        (self.folder / "bin").mkdir()
        (self.folder / "bin" / "login-c++").symlink_to(shutil.which("c++"))
        self.env["PATH"] = f"{self.folder / 'bin'}:{self.env['PATH']}"
        self.info = self.symx("info")

    def use(self, flags):
        self.env["SYMX_FLAGS"] = "cxx=login-c++," + flags

    def move_to_the_node(self):
        self.env["PATH"] = ""
        # The loader finds this first, and it has none of NVRTC's functions.
        (self.folder / "lib").mkdir()
        libm = next(
            w
            for w in Path("/proc/self/maps").read_text().split()
            if w.endswith(ctypes.util.find_library("m"))
        )
        (self.folder / "lib" / "libnvrtc.so.13").symlink_to(libm)
        self.env["LD_LIBRARY_PATH"] = f"{self.folder / 'lib'}:{self.env.get('LD_LIBRARY_PATH', '')}"
        self.start("/bin/chmod", "-R", "a-w", "cache")
        self.addCleanup(self.start, "/bin/chmod", "-R", "u+w", "cache")

    def cache_state(self):
        return {path: path.stat().st_mtime_ns for path in (self.folder / "cache").rglob("*")}

    def test_a_warmed_cpu_function_runs(self):
        self.use("cpu_level=baseline")
        self.assertRegex(self.symx("compile", "f.symx", "60x40", "0.5"), "^[1-9]")
        self.symx("compile", "f.symx", "u.npy", "0.5", "--column-major")
        self.move_to_the_node()
        before = self.cache_state()
        self.assert_runs()
        if (EXAMPLES / "fortran_caller").exists():
            self.assertIn("time: 40.0", self.start(EXAMPLES / "fortran_caller", "f.symx"))
        self.assertEqual(self.cache_state(), before)
        np.save(self.folder / "narrow.npy", np.ones((9, 3)))
        message = self.symx("run", "f.symx", "narrow.npy", "1", status=1)
        self.assertRegex(message, r"'login-c\+\+' was not found.*größe.*cpu_level=baseline.*symx compile")

    def test_a_gpus_cache_is_warmed_without_one(self):
        if "NVRTC 1" not in self.info:
            self.skipTest("there is no NVRTC")
        self.use("device=gpu,gpu_arch=sm_80")
        self.assertRegex(self.symx("compile", "f.symx", "60x40", "0.5"), "^[1-9]")
        self.assertIn(
            "sm_90", self.symx("compile", "f.symx", "9x9", "1", "--flags", "gpu_arch=sm_70", status=1)
        )
        self.move_to_the_node()
        self.assertRegex(self.symx("compile", "f.symx", "60x40", "0.5"), "^0 compilations")
        message = self.symx("compile", "f.symx", "60x40", "0.5", "--flags", "gpu_arch=sm_90", status=1)
        self.assertRegex(message, "NVRTC .* was not found.*gpu_arch=sm_90")

    def test_a_warmed_gpu_function_runs(self):
        if "gpu0 " not in self.info:
            self.assertNotIn("SYMX_REQUIRE_GPU", os.environ)
            self.skipTest("there is no GPU")
        self.use("device=gpu," + next(w.strip(",") for w in self.info.split() if w.startswith("gpu_arch=sm")))
        self.start("/usr/bin/env", "CUDA_VISIBLE_DEVICES=", COMMAND, "compile", "f.symx", "60x40", "0.5")
        self.move_to_the_node()
        self.assert_runs()
        self.assertIn(
            "gpu_arch names sm_75",
            self.symx("run", "f.symx", "u.npy", "1", "--flags", "gpu_arch=75", status=1),
        )


if __name__ == "__main__":
    unittest.main()
