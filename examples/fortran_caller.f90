! A Fortran code that steps its own array with the function that save_diffusion wrote.
!
! It starts from a mode of the grid, which only decays, so the answer is known.
program fortran_caller
  use, intrinsic :: iso_fortran_env, only: real64
  use symx
  implicit none

  integer, parameter :: nx = 60, ny = 40, steps = 200
  real(real64), parameter :: pi = acos(-1.0_real64)
  real(real64), target :: u(nx, ny), rates(2), dt, total, time
  real(real64) :: start(nx, ny), decay
  type(symx_function) :: diffuse
  character(4096) :: path
  integer :: i, j, step

  path = "diffusion.symx"
  if (command_argument_count() > 0) call get_command_argument(1, path)
  call diffuse%load(path)

  rates = [1.0_real64, 0.25_real64]
  call diffuse%set_shared("rates", symx_array(rates))

  do concurrent(i=1:nx, j=1:ny)
    start(i, j) = sin(pi*i/(nx + 1))*sin(3*pi*j/(ny + 1))
  end do
  u = start
  dt = 0.2_real64
  do step = 1, steps
    call diffuse%run([symx_array(u), symx_array(dt)], [symx_array(u), symx_array(total)])
  end do
  call diffuse%get_shared("time", symx_array(time))
  call diffuse%free()

  decay = (1 - 4*dt*(rates(1)*sin(pi/(2*(nx + 1)))**2 + rates(2)*sin(3*pi/(2*(ny + 1)))**2))**steps
  print '(a, f5.1, a, f10.5)', "time:", time, ", total:", total
  print '(a, es9.2)', "greatest difference from the exact answer:", maxval(abs(u - decay*start))
end program
