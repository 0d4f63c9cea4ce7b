# Takes a native backtrace at each signal that could be fatal, and lets Julia handle it as usual.
# `$in_child` says whether to follow the first process that Julia starts, which is the one that
# precompiles.
set pagination off
set width 0
set print thread-events off
set print frame-arguments none
# A container may not turn address randomisation off, and the crash may depend on it.
set disable-randomization off
# Without this, code that Julia has just compiled has no names and cannot be unwound.
set environment ENABLE_GDBLISTENER 1
handle all nostop noprint pass
handle SIGSEGV SIGABRT SIGILL SIGBUS stop print pass

# Our output is held back in a file, which the caller prints at the end, or Julia's own report would
# run through it.
set logging file /tmp/pkgeval-gdb.log
set logging redirect on
set logging enabled on

if $in_child
  # Both processes also fork while they start up, and those children must not be followed.
  set breakpoint pending on
  tbreak uv_spawn
  run
  set follow-fork-mode child
  tcatch exec
  continue
  set follow-fork-mode parent
  continue
else
  run
end
while $_isvoid($_exitcode) && $_isvoid($_exitsignal)
  echo \npkgeval: native backtrace\n
  backtrace 30
  continue
end
