! Calls a function that C++ has saved, on Fortran's own arrays. a(i, j) here is a(i - 1, j - 1) there.
!
! A routine that fails stops the program with the message, unless it is given `status`.
module symx
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: symx_function, symx_buffer, symx_array, symx_last_error

  integer, parameter, public :: symx_ok = 0, symx_type_error = 1, symx_shape_error = 2, symx_index_error = 3, &
                                symx_value_error = 4, symx_numeric_error = 5, symx_device_error = 6, &
                                symx_compile_error = 7, symx_io_error = 8, symx_other_error = 9

  ! As symx.h declares it.
  type, bind(c) :: symx_buffer
    type(c_ptr) :: data
    integer(c_int32_t) :: dtype, device, rank
    integer(c_int64_t) :: shape(32), strides(32)
  end type

  ! Copying it copies the handle, which only one copy may free.
  type :: symx_function
    type(c_ptr), private :: handle = c_null_ptr
  contains
    procedure :: load, run, get_shared, set_shared, save, free
  end type

  interface
    ! Borrows a variable, or a section of one, that has the target attribute.
    type(symx_buffer) function symx_array(variable) bind(c, name="symx_fortran_array")
      import
      type(*), target :: variable(..)
    end function

    integer(c_int) function c_load(path, flags, options, handle) bind(c, name="symx_load")
      import
      character(kind=c_char), intent(in) :: path(*), flags(*)
      integer(c_int), value :: options
      type(c_ptr), intent(out) :: handle
    end function

    integer(c_int) function c_save(handle, path) bind(c, name="symx_save")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: path(*)
    end function

    subroutine c_free(handle) bind(c, name="symx_free")
      import
      type(c_ptr), value :: handle
    end subroutine

    integer(c_int) function c_call(handle, inputs, input_count, outputs, output_count) bind(c, name="symx_call")
      import
      type(c_ptr), value :: handle
      type(symx_buffer), intent(in) :: inputs(*), outputs(*)
      integer(c_int), value :: input_count, output_count
    end function

    integer(c_int) function c_get_shared(handle, name, buffer) bind(c, name="symx_get_shared")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
      type(symx_buffer), intent(in) :: buffer
    end function

    integer(c_int) function c_set_shared(handle, name, buffer) bind(c, name="symx_set_shared")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
      type(symx_buffer), intent(in) :: buffer
    end function

    type(c_ptr) function c_last_error() bind(c, name="symx_last_error")
      import
    end function

    integer(c_size_t) function c_length(text) bind(c, name="strlen")
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  ! A failure leaves the function that was loaded before.
  subroutine load(self, path, flags, trust_code, status)
    class(symx_function), intent(inout) :: self
    character(*), intent(in) :: path
    character(*), intent(in), optional :: flags
    logical, intent(in), optional :: trust_code
    integer, intent(out), optional :: status
    character(:), allocatable :: given_flags
    integer(c_int) :: options, code
    type(c_ptr) :: handle

    given_flags = ""
    if (present(flags)) given_flags = flags
    options = 0
    if (present(trust_code)) options = merge(1, 0, trust_code)
    code = c_load(trim(path)//c_null_char, given_flags//c_null_char, options, handle)
    if (code == symx_ok) then
      call self%free()
      self%handle = handle
    end if
    call report(code, status)
  end subroutine

  subroutine run(self, inputs, outputs, status)
    class(symx_function), intent(in) :: self
    type(symx_buffer), intent(in), optional :: inputs(:), outputs(:)
    integer, intent(out), optional :: status
    type(symx_buffer), allocatable :: given(:), wanted(:)

    allocate (given(0), wanted(0))
    if (present(inputs)) given = inputs
    if (present(outputs)) wanted = outputs
    call report(c_call(self%handle, given, size(given, kind=c_int), wanted, size(wanted, kind=c_int)), status)
  end subroutine

  subroutine get_shared(self, name, destination, status)
    class(symx_function), intent(in) :: self
    character(*), intent(in) :: name
    type(symx_buffer), intent(in) :: destination
    integer, intent(out), optional :: status

    call report(c_get_shared(self%handle, trim(name)//c_null_char, destination), status)
  end subroutine

  subroutine set_shared(self, name, source, status)
    class(symx_function), intent(in) :: self
    character(*), intent(in) :: name
    type(symx_buffer), intent(in) :: source
    integer, intent(out), optional :: status

    call report(c_set_shared(self%handle, trim(name)//c_null_char, source), status)
  end subroutine

  subroutine save(self, path, status)
    class(symx_function), intent(in) :: self
    character(*), intent(in) :: path
    integer, intent(out), optional :: status

    call report(c_save(self%handle, trim(path)//c_null_char), status)
  end subroutine

  subroutine free(self)
    class(symx_function), intent(inout) :: self

    call c_free(self%handle)
    self%handle = c_null_ptr
  end subroutine

  function symx_last_error() result(message)
    character(:), allocatable :: message
    character(kind=c_char), pointer :: letters(:)

    call c_f_pointer(c_last_error(), letters, [c_length(c_last_error())])
    allocate (character(size(letters)) :: message)
    message = transfer(letters, message)
  end function

  subroutine report(code, status)
    integer(c_int), intent(in) :: code
    integer, intent(out), optional :: status
    character(:), allocatable :: message

    if (present(status)) then
      status = code
    else if (code /= symx_ok) then
      message = symx_last_error()
      error stop message
    end if
  end subroutine
end module
