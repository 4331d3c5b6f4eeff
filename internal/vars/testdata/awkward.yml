# Values that readers of YAML disagree on. Ansible itself says what each must be.
---
v_z_first: 1
v_booleans: [yes, No, ON, off, True, FALSE, y, n, yEs, "yes", 'no']
v_nulls: [~, null, Null, NULL, nULL, "", "null"]
v_empty:
v_integers: [0, -0, +7, 0644, 0o644, 089, 0x1F, -0xff, 0X1F, 0b101, 1_000, 1__0, 0_, _1, 9007199254740993, -123456789012345678901234567890]
v_sixties:
  - 22:22
  - 8080:80
  - -1:2:3
  - 01:30
  - 1:30.5
  - 190:20:30.15
  - 0:0:1.1
v_floats: [1.0, 1., .5, -.5, +1.5, -0.0, 1e3, 1.0e3, 1.0e+3, 1.E-7, 1.0e+16, 1_0.2_5, 1.10, 0.1234567890123456789, 1.0e+999, 1.2.3, ., ._]
v_not_finite: [.inf, -.Inf, +.INF, .nan, .NaN, -.nan, inf, NaN]
v_times:
  - 2001-12-14
  - 2001-1-4
  - 2001-12-14t21:59:43.10-05:00
  - 2001-1-4 2:59:43.1234567 +5
  - 2001-12-14 21:59:43Z
  - 2001-12-14T21:59:43.000
  - 2001-12-14T21:59
  - "2001-12-14"
v_keys: {z: 1, 2: two, 2.5: float, no: bool, ~: nothing, "2": text, 2001-12-14: date, "": empty, "<<": quoted, =: equals, 'a "b" (c)': signs}
v_equal_keys: {1: int, a: b, 1.0: float, true: bool}
v_repeated: {a: 1, b: 2, a: 3}
v_base: &base {a: 1, b: &inner [x, {deep: 010}]}
v_other: &other {c: 3, a: other}
v_alias: *inner
v_merge: {own: 1, <<: *base, a: mine}
v_merge_list: {<<: [*base, *other], z: 0}
v_merge_twice: {<<: *base, <<: *other}
v_literal: |
  two
    lines
v_folded: >-
  one
  line

  more
v_kept: |+
  123

v_plain: goes on
  over lines # but not into a comment
v_text: ["123", "123\n", "1.5", "~", "=", "<<", "*", "!", "&", "*\n", "\n", " a ", "\0\e\x7f\x85\u00a0\u2028\ufeff\t\r\\\"/", é😀, "[1, 2]", "{'a': 1}", "True"]
v_urls: [http://host:80/a?b=c#d, 'why?', what??]
v_tags: [!!str 123, !!int "0x10", !!float 1, !!bool "YES", !!null x, !!timestamp "2001-1-4", !!seq [1], !!map {a: 1}]
v_binary: !!binary |
  /wAB
  aGk=
v_unsafe: !unsafe "{{ 7*7 }}"
v_unsafe_list: !unsafe ["{{ 7*7 }}", 1]
v_no_mark: {__ansible_unsafe: x}
v_z_first: again
v_vault: !vault |
  $ANSIBLE_VAULT;1.1;AES256
  66393261363166333534633639646661343162646538383732666162396664636234383439386533
  3130353937316264336362356434626661313737613261640a366135653334373837356639393633
  35626635386135366533656633626438323161343536333666623832363532336462363538643462
  3764633738393862620a326536326438303236396434663866633338303939383661636164393562
  3730
