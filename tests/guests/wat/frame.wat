;; A neuro that calls the `$work` of another file here, and then returns `{}`.
(component
  (core module $guest
    (memory (export "memory") 1)
    ;; An `ok` at address 0, whose string is the 2 bytes at address 16.
    (data (i32.const 0) "\00\00\00\00\10\00\00\00\02\00\00\00\00\00\00\00{}")
    (func (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.const 1024))
    (func (export "run") (param i32 i32) (result i32) (call $work) (i32.const 0))
    $BODY
  )
  (core instance $guest (instantiate $guest))
  (type $kind' (enum "invalid-input" "denied" "quota" "timeout" "unsupported" "failed"))
  (export $kind "failure-kind" (type $kind'))
  (type $failure' (record (field "kind" $kind) (field "message" string)))
  (export $failure "failure" (type $failure'))
  (func (export "run") (param "params" string) (result (result string (error $failure)))
    (canon lift (core func $guest "run") (memory (core memory $guest "memory")) (realloc (core func $guest "realloc")))))
