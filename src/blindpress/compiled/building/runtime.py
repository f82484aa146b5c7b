"""What takes the place of Numba's runtime: counted references to blocks from `malloc`.

A block starts with its count and the address of its data. The count is not atomic: only the call that made a block can
reach it, until Python takes it over.
"""

_TEXT = """
declare noalias ptr @malloc({size})
declare void @free(ptr)

define noalias ptr @NRT_MemInfo_alloc_aligned(i64 %size, i32 %alignment) {{
  %step = zext i32 %alignment to i64
  %extra = add i64 %step, 16
  %wanted = add i64 %size, %extra
  %possible = icmp ult i64 %size, {most}
  br i1 %possible, label %allocate, label %fail
allocate:
  %narrow = {narrow} i64 %wanted to {size}
  %block = call ptr @malloc({size} %narrow)
  %failed = icmp eq ptr %block, null
  br i1 %failed, label %fail, label %fill
fill:
  %address = ptrtoint ptr %block to i64
  %end = add i64 %address, %extra
  %past = urem i64 %end, %step
  %offset = sub i64 %extra, %past
  %data = getelementptr i8, ptr %block, i64 %offset
  %field = getelementptr i8, ptr %block, i64 8
  store i64 1, ptr %block
  store ptr %data, ptr %field
  ret ptr %block
fail:
  ret ptr null
}}

define ptr @NRT_MemInfo_data_fast(ptr %block) {{
  %field = getelementptr i8, ptr %block, i64 8
  %data = load ptr, ptr %field
  ret ptr %data
}}

define void @NRT_incref(ptr %block) noinline {{
  %absent = icmp eq ptr %block, null
  br i1 %absent, label %done, label %count
count:
  %old = load i64, ptr %block
  %new = add i64 %old, 1
  store i64 %new, ptr %block
  br label %done
done:
  ret void
}}

define void @NRT_decref(ptr %block) noinline {{
  %absent = icmp eq ptr %block, null
  br i1 %absent, label %done, label %count
count:
  %old = load i64, ptr %block
  %new = sub i64 %old, 1
  store i64 %new, ptr %block
  %unused = icmp eq i64 %new, 0
  br i1 %unused, label %free, label %done
free:
  call void @free(ptr %block)
  br label %done
done:
  ret void
}}

define void @release(ptr %block) {{
  call void @NRT_decref(ptr %block)
  ret void
}}
"""


def text(pointer_bits: int) -> str:
    """As LLVM's IR. The counting functions stay calls, so that Numba's pass can remove those that cancel out."""
    narrow = "bitcast" if pointer_bits == 64 else "trunc"
    return _TEXT.format(size=f"i{pointer_bits}", most=2 ** (pointer_bits - 1) - 1, narrow=narrow)
