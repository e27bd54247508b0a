! The Fortran module, on the function that examples/save_diffusion.cpp writes.
program fortran_test
  use, intrinsic :: iso_fortran_env, only: real32, real64
  use symx
  implicit none

  type(symx_function) :: f, later
  real(real64), target :: field(0:8, 0:6), out(12, 9), rates(2), total, time
  real(real64) :: wanted(12, 9), inner(7, 5)
  real(real32), target :: single(7, 5)
  integer, target :: one
  logical, target :: wide_truth
  integer :: i, status

  call f%load("absent.symx", status=status)
  call expect(status == symx_io_error .and. index(symx_last_error(), "absent.symx") > 0, "a missing file")
  call f%run(status=status)
  call expect(status == symx_value_error, "a function that is not loaded")
  call f%load("diffusion.symx   ", flags="math=strict")

  rates = [2, 3]
  call f%set_shared("rates", symx_array(rates))
  field = 0
  field(1:7, 1:5) = reshape([(modulo(i*i, 11), i=1, 35)], [7, 5])
  inner = field(1:7, 1:5)
  inner = inner + 2*(field(0:6, 1:5) - 2*inner + field(2:8, 1:5)) + 3*(field(1:7, 0:4) - 2*inner + field(1:7, 2:6))
  one = 1

  ! From within ghost cells, to a section that runs backwards and skips columns.
  out = -1
  wanted = -1
  wanted(10:4:-1, 1:9:2) = inner
  call f%run([symx_array(field(1:7, 1:5)), symx_array(one)], [symx_array(out(10:4:-1, 1:9:2)), symx_array(total)])
  call expect(maxval(abs(out - wanted)) < 1e-12 .and. abs(total - sum(inner)) < 1e-12, "sections")

  single = real(field(1:7, 1:5), real32)
  call f%run([symx_array(single), symx_array(one)], [symx_array(field(1:7, 1:5)), symx_array(total)])
  call expect(maxval(abs(field(1:7, 1:5) - inner)) < 1e-12, "an argument that is widened")

  call f%run([symx_array(field), symx_array(one)], [symx_array(out), symx_array(total)], status)
  call expect(status == symx_shape_error .and. index(symx_last_error(), "(12, 9)") > 0, "a wrong shape")
  call f%set_shared("time", symx_array(wide_truth), status)
  call expect(status == symx_type_error, "a type that has no dtype")

  call later%load("diffusion.symx")
  call later%run([symx_array(field(4:one, :)), symx_array(one)], [symx_array(out(9:one, 1:7)), symx_array(total)])
  call expect(abs(total) < 1e-300_real64, "empty sections")

  call f%save("diffusion_later.symx")
  call later%load("diffusion_later.symx")
  call later%get_shared("time", symx_array(time))
  call expect(abs(time - 2) < 1e-12, "the saved state")
  call later%free()
  call f%free()
  print '(a)', "passed"

contains

  subroutine expect(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what

    if (holds) return
    print '(4a)', "failed: ", what, "; the last error was: ", symx_last_error()
    error stop 1
  end subroutine
end program
