;; Reads the address $COUNT, with one page of memory.
(func $work (drop (i32.load (i32.const $COUNT))))
