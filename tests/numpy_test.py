"""symx reads what NumPy writes, and NumPy reads what symx writes. The argument is the test executable."""

import subprocess
import sys
import tempfile
import unittest
import zipfile
from pathlib import Path

import numpy as np

PROGRAM = sys.argv.pop(1)
CODES = ["b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8", "c8", "c16"]


def sample(code, shape, order="C"):
    values = np.random.default_rng(1).uniform(0, 120, (2, *shape))
    array = values[0] + 1j * values[1] if "c" in code else values[0] > 60 if "b" in code else values[0]
    return np.array(array, dtype=code, order=order)


def every_form():
    return {
        f"{end} {code} {order} {shape}": sample(end + code, shape, order)
        for code in CODES
        for end in "<>"
        for order in "CF"
        for shape in [(), (0,), (5,), (2, 3, 4), (3, 0, 2), (1,) * 28 + (2, 3)]
    }


class Files(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="größe ")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def copy(self, *paths):
        """Each through symx's reader and its writer."""
        result = subprocess.run([PROGRAM, "--copy", *paths], capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, 0, result.stdout)
        return [np.load(path.with_name("copy " + path.name)) for path in paths]

    def assert_same(self, got, wanted):
        self.assertEqual((got.dtype, got.shape), (wanted.dtype.newbyteorder("="), wanted.shape))
        np.testing.assert_array_equal(got, wanted)

    def assert_archive(self, path, arrays):
        with self.copy(path)[0] as got:
            self.assertEqual(sorted(got.files), sorted(arrays))
            for name in list(arrays)[:400]:
                self.assert_same(got[name], arrays[name])

    def test_every_version_dtype_byte_order_and_layout(self):
        arrays = {}
        for k, array in enumerate(every_form().values()):
            for version in (1, 2, 3):
                arrays[path := self.folder / f"{k} {version}.npy"] = array
                with path.open("wb") as file:
                    np.lib.format.write_array(file, array, (version, 0))
        for got, wanted in zip(self.copy(*arrays), arrays.values(), strict=True):
            self.assert_same(got, wanted)

    def test_every_float16_widens_exactly(self):
        halves = np.arange(1 << 16, dtype="u2").view("f2").reshape(256, 256).T.astype(">f2")
        np.save(path := self.folder / "halves.npy", halves)
        self.assert_same(self.copy(path)[0], halves.astype("f4"))

    def test_archives_stored_deflated_and_empty(self):
        for save in (np.savez, np.savez_compressed):
            for arrays in ({**every_form(), "größe/x": np.zeros(1 << 21)}, {}):
                save(path := self.folder / "a.npz", **arrays)
                self.assert_archive(path, arrays)

    def test_zip64_with_more_members_than_16_bits_count(self):
        arrays = {str(k): np.array(k) for k in range(66000)}
        np.savez(path := self.folder / "many.npz", **arrays)
        self.assertIn(b"PK\x06\x06", path.read_bytes()[-200:])
        self.assert_archive(path, arrays)

    def test_an_archive_written_to_a_pipe(self):
        script = "import numpy, sys; numpy.savez_compressed(sys.stdout.buffer, a=numpy.arange(5))"
        (path := self.folder / "piped.npz").write_bytes(
            subprocess.check_output([sys.executable, "-c", script])
        )
        self.assert_archive(path, {"a": np.arange(5)})

    def test_what_has_no_dtype_is_named(self):
        for array in (np.array(["a"]), np.array([None]), np.zeros(1, "f8,i4"), np.zeros(1, "M8[s]")):
            np.savez(path := self.folder / "odd.npz", fine=np.ones(2), odd=array)
            result = subprocess.run([PROGRAM, "--copy", path], capture_output=True, text=True, check=False)
            self.assertRegex(result.stdout, r"IoError: cannot read 'odd.npy' in '.*odd.npz'.*no dtype")

    def test_a_saved_function_is_an_archive_that_numpy_opens(self):
        path = Path(__file__).parent / "data" / "format1.symx"
        with zipfile.ZipFile(path) as archive, np.load(path) as members:
            self.assertIsNone(archive.testzip())
            self.assertEqual(members["arrays/0"].shape, (3,))


if __name__ == "__main__":
    unittest.main()
