;; Starts with $COUNT pages, and never grows.
(memory $COUNT)
(func $work)
