"""Starts other scripts, threads and tasks."""

import asyncio
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

report = [sys.executable, Path(__file__).with_name("report.py")]
print(subprocess.run([*report, "-"], input="region,amount\nx,1\n", capture_output=True, text=True).stdout)
try:
    subprocess.check_output([*report, "none.csv"], stderr=subprocess.STDOUT)
except subprocess.CalledProcessError as error:
    print(error.returncode, error.output)
print(subprocess.check_output("ls | wc -l", shell=True, cwd="docs").strip(), shutil.which("no-such-program"))
try:
    subprocess.run(["no-such-program", "--version"])
except FileNotFoundError:
    print("it is not installed")

with ThreadPoolExecutor(max_workers=4) as pool:
    print(sorted(future.result() for future in as_completed(pool.submit(pow, n, 2) for n in range(4))))
thread = threading.Thread(target=print, args=["from a thread"])
thread.start()
thread.join()


async def main():
    print(await asyncio.gather(asyncio.sleep(0.01, "slept"), asyncio.to_thread(len, "four")))


asyncio.run(main())
