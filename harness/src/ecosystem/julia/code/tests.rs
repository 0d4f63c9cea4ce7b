use super::*;

const TYPED_POINTERS: &str = r#";;function	probe	
;;symbol	140001234567890	ijl_alloc_array_1d
;;global	gain	probe	/pkgeval/probe/a.jl	3
;  @ /pkgeval/probe/a.jl:2 within `probe'
define i64 @julia_probe_123(i64 signext %0) #0 {
top:
; ┌ @ /pkgeval/probe/a.jl:9 within `fresh'
; │┌ @ boot.jl:477 within `Array' @ boot.jl:486
    %1 = call nonnull {}* inttoptr (i64 140001234567890 to {}* ({}*, i64)*)({}* inttoptr (i64 140009999999999 to {}*), i64 %0)
; └└
  br i1 %2, label %fail, label %L3

fail:                                             ; preds = %top
;  @ /pkgeval/probe/a.jl:3 within `probe'
  %3 = call {}* @ijl_gc_pool_alloc(i8* %ptls, i32 1392, i32 16)
  call void @ijl_throw({}* %3)
  unreachable

L3:
  %4 = call nonnull {}* @ijl_apply_generic({}* %1)
  ret i64 0
}
;;function	throw_boundserror	throws
;  @ abstractarray.jl:737 within `throw_boundserror`
  %5 = call {}* @ijl_box_int64(i64 %0)
  br label %next
;;unfollowed	opaque
"#;

#[test]
fn causes_come_before_throws_and_each_has_the_users_own_line() {
    let code = read(TYPED_POINTERS);
    let expected = [
        "a mutable global (gain) in probe at a.jl:3",
        "a dynamic call (jl_apply_generic) in probe at a.jl:3",
        "an allocation (jl_alloc_array_1d) in probe at a.jl:2, inlined from fresh at a.jl:9",
        "a throw (jl_gc_pool_alloc) in probe at a.jl:3",
        "a throw (jl_throw) in probe at a.jl:3",
        "a throw (jl_box_int64) in throw_boundserror at abstractarray.jl:737",
    ];
    assert_eq!(Vec::from_iter(code.sites.iter().map(ToString::to_string)), expected);
    assert_eq!(code.unfollowed, ["opaque"]);
}

#[test]
fn a_call_through_the_linkers_table_counts_and_a_mere_address_does_not() {
    let code = read(
        "  %f = load atomic ptr, ptr @jlplt_ijl_alloc_string_77_got unordered\n  %w = load i64, ptr @jl_world_counter\n  ret void",
    );
    assert_eq!(Vec::from_iter(code.sites.iter().map(|site| &site.name)), ["jl_alloc_string"]);
}

#[test]
fn the_same_instruction_reads_the_same_from_old_and_new_julias() {
    let old = "L12:   ; preds = %top\n  %7 = call nonnull {}* @j_grow_412({}* %x, i64 139912345678901) #0";
    let new = "pass3:\n  %\"new::Box\" = call ptr @j_grow_9(ptr noundef %0, i64 140112345678901)";
    assert_eq!([read(old).normalized, read(new).normalized], ["_:\n  %_ = call ptr @grow(ptr %_, i64 ADDRESS)\n"; 2]);
}
