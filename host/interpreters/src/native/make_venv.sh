# Runs in the jail, in the environment's own folder. The arguments are the requirements.
set -e
python3 -m venv .

# Many skills start their scripts with `uv run`, whose packages are here already.
cat >bin/uv <<'END'
#!/bin/sh
if [ "$1" = pip ]; then shift; exec pip "$@"; fi
[ "$1" = run ] || { echo "uv: only 'uv run' and 'uv pip' work here" >&2; exit 2; }
shift
while :; do
  case $1 in
    --with | --python | --project | --directory) shift 2 ;;
    -m) exec python3 "$@" ;;
    -*) shift ;;
    *.py) exec python3 "$@" ;;
    *) exec "$@" ;;
  esac
done
END
chmod +x bin/uv

install() { bin/pip install --quiet --no-input --no-cache-dir --retries 1 --only-binary :all: -- "$@"; }
if [ $# = 0 ] || install "$@"; then exit 0; fi
status=1
for requirement; do
  if install "$requirement"; then status=3; fi
done
exit $status
