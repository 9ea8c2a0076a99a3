;; Grows each of three more memories by $COUNT pages. No one of them passes the cap alone.
(memory $a 0)
(memory $b 0)
(memory $c 0)
(func $work
  (drop (memory.grow $a (i32.const $COUNT)))
  (drop (memory.grow $b (i32.const $COUNT)))
  (drop (memory.grow $c (i32.const $COUNT))))
