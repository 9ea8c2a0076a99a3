;; Counts down from $COUNT while it is being instantiated, before `run` is called.
(func $count (local $left i64)
  (local.set $left (i64.const $COUNT))
  (loop (br_if 0 (i64.ne (local.tee $left (i64.sub (local.get $left) (i64.const 1))) (i64.const 0)))))
(start $count)
(func $work)
