# Prints a native backtrace at each signal that could be fatal, and lets Julia handle it as usual.
set pagination off
set width 0
set print thread-events off
set print frame-arguments none
# A container may not turn address randomisation off, and the crash may depend on it.
set disable-randomization off
handle all nostop noprint pass
handle SIGSEGV SIGABRT SIGILL SIGBUS stop print pass
run
while $_isvoid($_exitcode) && $_isvoid($_exitsignal)
  echo \npkgeval: native backtrace\n
  backtrace 30
  continue
end
