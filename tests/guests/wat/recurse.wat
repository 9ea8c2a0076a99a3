;; Calls itself $COUNT deep.
(func $dive (param $left i32)
  (if (local.get $left) (then (call $dive (i32.sub (local.get $left) (i32.const 1))))))
(func $work (call $dive (i32.const $COUNT)))
