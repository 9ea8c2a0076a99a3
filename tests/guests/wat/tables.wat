;; Grows a table by $COUNT elements.
(table 1 funcref)
(func $work (drop (table.grow (ref.null func) (i32.const $COUNT))))
