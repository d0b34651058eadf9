! The C interface as Fortran sees it, with its strings, options and errors. Programs use `tenon`.
module tenon_c
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit
  implicit none

  integer, parameter :: tenon_ok = 0, tenon_invalid_model = 1, tenon_unsupported = 2, &
                        tenon_invalid_input = 3, tenon_system_error = 4
  integer, parameter :: c_max_rank = 12

  type, bind(c) :: c_tensor
    type(c_ptr) :: data
    integer(c_int32_t) :: element_type, location, rank
    integer(c_int64_t) :: shape(c_max_rank), strides(c_max_rank)
  end type

  type, bind(c) :: c_port
    type(c_ptr) :: name
    integer(c_int32_t) :: element_type, rank
    integer(c_int64_t) :: shape(c_max_rank)
  end type

  interface
    type(c_ptr) function c_error_message() bind(c, name="tenon_error_message")
      import
    end function
    integer(c_size_t) function c_length(text) bind(c, name="strlen")
      import
      type(c_ptr), value :: text
    end function

    integer(c_int) function c_options_create(options) bind(c, name="tenon_options_create")
      import
      type(c_ptr), intent(out) :: options
    end function
    integer(c_int) function c_options_set(options, name, text) bind(c, name="tenon_options_set")
      import
      type(c_ptr), value :: options
      character(kind=c_char), intent(in) :: name(*), text(*)
    end function
    subroutine c_options_destroy(options) bind(c, name="tenon_options_destroy")
      import
      type(c_ptr), value :: options
    end subroutine

    integer(c_int) function c_engine_create(path, options, engine) &
        bind(c, name="tenon_engine_create")
      import
      character(kind=c_char), intent(in) :: path(*)
      type(c_ptr), value :: options
      type(c_ptr), intent(out) :: engine
    end function
    subroutine c_engine_destroy(engine) bind(c, name="tenon_engine_destroy")
      import
      type(c_ptr), value :: engine
    end subroutine

    integer(c_size_t) function c_input_count(engine) bind(c, name="tenon_engine_input_count")
      import
      type(c_ptr), value :: engine
    end function
    integer(c_size_t) function c_output_count(engine) bind(c, name="tenon_engine_output_count")
      import
      type(c_ptr), value :: engine
    end function
    integer(c_int) function c_input(engine, position, port) bind(c, name="tenon_engine_input")
      import
      type(c_ptr), value :: engine
      integer(c_size_t), value :: position
      type(c_port), intent(out) :: port
    end function
    integer(c_int) function c_output(engine, position, port) bind(c, name="tenon_engine_output")
      import
      type(c_ptr), value :: engine
      integer(c_size_t), value :: position
      type(c_port), intent(out) :: port
    end function
    integer(c_size_t) function c_class_count(engine, output) &
        bind(c, name="tenon_engine_class_count")
      import
      type(c_ptr), value :: engine
      integer(c_size_t), value :: output
    end function
    integer(c_int) function c_class_name(engine, output, number, text) &
        bind(c, name="tenon_engine_class_name")
      import
      type(c_ptr), value :: engine
      integer(c_size_t), value :: output
      integer(c_int64_t), value :: number
      type(c_ptr), intent(out) :: text
    end function

    ! The outputs have no intent, since what they point to is written.
    integer(c_int) function c_run(engine, inputs, input_count, outputs, output_count) &
        bind(c, name="tenon_engine_run")
      import
      type(c_ptr), value :: engine
      type(c_tensor) :: inputs(*), outputs(*)
      integer(c_size_t), value :: input_count, output_count
    end function
    integer(c_int) function c_run_samples(engine, inputs, input_count, outputs, output_count) &
        bind(c, name="tenon_engine_run_samples")
      import
      type(c_ptr), value :: engine
      type(c_tensor) :: inputs(*), outputs(*)
      integer(c_size_t), value :: input_count, output_count
    end function

    integer(c_int) function c_context_create(engine, context) bind(c, name="tenon_context_create")
      import
      type(c_ptr), value :: engine
      type(c_ptr), intent(out) :: context
    end function
    subroutine c_context_destroy(context) bind(c, name="tenon_context_destroy")
      import
      type(c_ptr), value :: context
    end subroutine
    integer(c_int) function c_context_bind(context, output, input) &
        bind(c, name="tenon_context_bind")
      import
      type(c_ptr), value :: context
      character(kind=c_char), intent(in) :: output(*), input(*)
    end function
    integer(c_int) function c_context_drop_last(context, positions) &
        bind(c, name="tenon_context_drop_last")
      import
      type(c_ptr), value :: context
      integer(c_int64_t), value :: positions
    end function
    integer(c_int) function c_context_run(context, inputs, input_count, outputs, output_count) &
        bind(c, name="tenon_context_run")
      import
      type(c_ptr), value :: context
      type(c_tensor) :: inputs(*), outputs(*)
      integer(c_size_t), value :: input_count, output_count
    end function
  end interface

contains

  ! A subroutine, because gfortran keeps the length of a function's string result in static storage,
  ! which is not thread-safe.
  recursive subroutine copy_text(source, text)
    type(c_ptr), intent(in) :: source
    character(:), allocatable, intent(out) :: text
    character(kind=c_char), pointer :: letters(:)
    integer :: i
    call c_f_pointer(source, letters, [c_length(source)])
    allocate (character(size(letters)) :: text)
    do i = 1, size(letters)
      text(i:i) = letters(i)
    end do
  end subroutine

  ! As with `allocate`, a failure stops the program unless the caller gave `stat`.
  recursive subroutine fail(status, message, stat, errmsg)
    integer, intent(in) :: status
    character(*), intent(in) :: message
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (.not. present(stat)) then
      write (error_unit, "(a)") "error: "//message
      flush (error_unit)
      error stop 2
    end if
    stat = status
    if (present(errmsg)) errmsg = message
  end subroutine

  ! Passes on the status of the C call that this thread has just made.
  recursive subroutine report(status, stat, errmsg)
    integer(c_int), intent(in) :: status
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: message
    if (present(stat)) stat = tenon_ok
    if (status == tenon_ok) return
    call copy_text(c_error_message(), message)
    call fail(status, message, stat, errmsg)
  end subroutine

  ! The caller destroys `handle`, whatever the status.
  recursive function make_options(handle, threads, device, options, dims) result(status)
    type(c_ptr), intent(out) :: handle
    integer, intent(in), optional :: threads
    character(*), intent(in), optional :: device, options(:), dims(:)
    integer(c_int) :: status
    character(16) :: digits
    integer :: i

    status = c_options_create(handle)
    if (present(threads)) then
      write (digits, "(i0)") threads
      call set("threads="//digits, "")
    end if
    if (present(device)) call set("device="//device, "")
    if (present(options)) then
      do i = 1, size(options)
        call set(options(i), "")
      end do
    end if
    if (present(dims)) then
      do i = 1, size(dims)
        call set(dims(i), "dim:")
      end do
    end if
  contains
    recursive subroutine set(setting, prefix)
      character(*), intent(in) :: setting, prefix
      integer :: equals_at
      if (status /= tenon_ok) return
      equals_at = index(setting//"=", "=")
      status = c_options_set(handle, prefix//trim(setting(:equals_at - 1))//c_null_char, &
                             trim(adjustl(setting(equals_at + 1:)))//c_null_char)
    end subroutine
  end function

end module
