#!/usr/bin/env bash
set -euo pipefail
SCRIPT_DIR="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"
source "$SCRIPT_DIR/common.sh"

verbose=false
while getopts vo: option; do
  case $option in
    v) verbose=true ;;
    o) out=$OPTARG ;;
  esac
done
shift $((OPTIND - 1))
[[ -d $1 ]] || die "no folder $1" 3

work=$(mktemp -d)
trap 'rm -rf "$work"; echo done' EXIT
declare -A counts
while IFS= read -r -d '' file; do
  counts[$file]=$(grep -c TODO "$file" || true)
  $verbose && printf '%-24s %3d\n' "${file#./}" "${counts[$file]}"
done < <(find "$1/docs" -type f -name '*.md' -print0 | sort -z)

cat >"$work/summary" <<END
$(head -n 1 "$SCRIPT_DIR/../assets/heading.md" | tr a-z A-Z)
${#counts[@]} files
END
awk -F, 'NR > 1 { sums[$1] += $2 } END { for (key in sums) printf "%s=%.1f\n", key, sums[key] }' sales.csv | sort >>"$work/summary"
sed -E 's/^([a-z]+)=/[\1] /' "$work/summary" | tee "$work/final"
mv "$work/final" "$out"
tar -czf "$work/docs.tgz" docs && tar -tzf "$work/docs.tgz" | grep -c '\.md$'
