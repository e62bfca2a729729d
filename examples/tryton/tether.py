"""Runs a program until standard input closes, which it does when the launcher ends, even if that was killed."""

import os
import subprocess
import sys
import threading

PATIENCE_SECONDS = 15


def stop_at_end_of_input(program: subprocess.Popen[bytes]) -> None:
    os.read(sys.stdin.fileno(), 1)
    program.terminate()
    try:
        program.wait(PATIENCE_SECONDS)
    except subprocess.TimeoutExpired:
        program.kill()


if __name__ == "__main__":
    program = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
    threading.Thread(target=stop_at_end_of_input, args=[program], daemon=True).start()
    sys.exit(program.wait())
