! Tenon's Fortran interface: load an ONNX model, and run it on a simulation's own arrays.
! See docs/fortran.md.
module tenon
  use tenon_arrays
  use tenon_c
  implicit none
  private
  public :: tenon_model, tenon_context, tenon_array, tenon_none
  public :: tenon_ok, tenon_invalid_model, tenon_unsupported, tenon_invalid_input, tenon_system_error

  ! x(feature, sample), which is the default; x(sample, feature); and a model's whole tensors, with
  ! their axes reversed.
  integer, parameter, public :: tenon_features_first = 1, tenon_samples_first = 2, tenon_whole = 3

  ! Any number of threads may run the same model at once. A copy refers to the same model.
  type :: tenon_model
    type(c_ptr) :: engine = c_null_ptr  ! The C interface's tenon_engine.
  contains
    procedure :: load, free
    procedure :: input_count, output_count, describe_input, describe_output
    procedure :: class_count, class_name
    generic :: run => run_real32, run_real64, run_several
    procedure, private :: run_real32, run_real64, run_several
  end type

  ! One thread's runs of a model, which can keep outputs as the inputs of the next run.
  type :: tenon_context
    type(c_ptr) :: context = c_null_ptr  ! The C interface's tenon_context.
  contains
    procedure :: create => create_context, free => free_context
    procedure :: bind => bind_output, drop_last, run => run_context
  end type

contains

  ! `options` and `dims` are lists of "NAME=VALUE". After a failure the model is as it was.
  recursive subroutine load(model, path, threads, device, options, dims, stat, errmsg)
    class(tenon_model), intent(inout) :: model
    character(*), intent(in) :: path
    integer, intent(in), optional :: threads
    character(*), intent(in), optional :: device, options(:), dims(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: settings, engine
    integer(c_int) :: status

    status = make_options(settings, threads, device, options, dims)
    if (status == tenon_ok) status = c_engine_create(trim(path)//c_null_char, settings, engine)
    call c_options_destroy(settings)
    call report(status, stat, errmsg)
    if (status /= tenon_ok) return
    call model%free()
    model%engine = engine
  end subroutine

  recursive subroutine free(model)
    class(tenon_model), intent(inout) :: model
    call c_engine_destroy(model%engine)
    model%engine = c_null_ptr
  end subroutine

  recursive integer function input_count(model)
    class(tenon_model), intent(in) :: model
    input_count = int(c_input_count(model%engine))
  end function

  recursive integer function output_count(model)
    class(tenon_model), intent(in) :: model
    output_count = int(c_output_count(model%engine))
  end function

  ! `position` counts from 1. `extents` has the model's axes reversed, and -1 for a free size.
  recursive subroutine describe_input(model, position, name, extents, stat, errmsg)
    class(tenon_model), intent(in) :: model
    integer, intent(in) :: position
    character(:), allocatable, intent(out) :: name
    integer, allocatable, intent(out) :: extents(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_port) :: port
    integer(c_int) :: status
    status = c_input(model%engine, position - 1_c_size_t, port)
    if (status == tenon_ok) call unpack_port(port, name, extents)
    call report(status, stat, errmsg)
  end subroutine

  recursive subroutine describe_output(model, position, name, extents, stat, errmsg)
    class(tenon_model), intent(in) :: model
    integer, intent(in) :: position
    character(:), allocatable, intent(out) :: name
    integer, allocatable, intent(out) :: extents(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_port) :: port
    integer(c_int) :: status
    status = c_output(model%engine, position - 1_c_size_t, port)
    if (status == tenon_ok) call unpack_port(port, name, extents)
    call report(status, stat, errmsg)
  end subroutine

  ! The number of classes of an output: of its labels if it holds strings, or of a ZipMap's columns.
  recursive integer function class_count(model, position)
    class(tenon_model), intent(in) :: model
    integer, intent(in) :: position
    class_count = int(c_class_count(model%engine, position - 1_c_size_t))
  end function

  ! `position` counts outputs from 1. `number` is a value of that output, so it counts from 0.
  recursive subroutine class_name(model, position, number, name, stat, errmsg)
    class(tenon_model), intent(in) :: model
    integer, intent(in) :: position, number
    character(:), allocatable, intent(out) :: name
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: text
    integer(c_int) :: status
    status = c_class_name(model%engine, position - 1_c_size_t, int(number, c_int64_t), text)
    if (status == tenon_ok) call copy_text(text, name)
    call report(status, stat, errmsg)
  end subroutine

  recursive subroutine unpack_port(port, name, extents)
    type(c_port), intent(in) :: port
    character(:), allocatable, intent(out) :: name
    integer, allocatable, intent(out) :: extents(:)
    call copy_text(port%name, name)
    extents = int(port%shape(port%rank:1:-1))
  end subroutine

  recursive subroutine run_real32(model, x, y, layout, stat, errmsg)
    class(tenon_model), intent(in) :: model
    real(c_float), target, intent(in) :: x(..)
    real(c_float), target, intent(inout) :: y(..)
    integer, intent(in), optional :: layout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_tensor) :: tensors(2)
    call describe_real32(x, tensors(1))
    call describe_real32(y, tensors(2))
    call run_tensors(model, tensors, 1, 1, layout, stat, errmsg)
  end subroutine

  recursive subroutine run_real64(model, x, y, layout, stat, errmsg)
    class(tenon_model), intent(in) :: model
    real(c_double), target, intent(in) :: x(..)
    real(c_double), target, intent(inout) :: y(..)
    integer, intent(in), optional :: layout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_tensor) :: tensors(2)
    call describe_real64(x, tensors(1))
    call describe_real64(y, tensors(2))
    call run_tensors(model, tensors, 1, 1, layout, stat, errmsg)
  end subroutine

  ! In the model's order. `outputs` has no intent, since the arrays that it refers to are written.
  recursive subroutine run_several(model, inputs, outputs, layout, stat, errmsg)
    class(tenon_model), intent(in) :: model
    type(tenon_array), intent(in) :: inputs(:)
    type(tenon_array) :: outputs(:)
    integer, intent(in), optional :: layout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_tensor) :: tensors(size(inputs) + size(outputs))
    tensors(:size(inputs)) = inputs%tensor
    tensors(size(inputs) + 1:) = outputs%tensor
    call run_tensors(model, tensors, size(inputs), size(outputs), layout, stat, errmsg)
  end subroutine

  recursive subroutine run_tensors(model, tensors, inputs, outputs, layout, stat, errmsg)
    class(tenon_model), intent(in) :: model
    integer, intent(in) :: inputs, outputs
    type(c_tensor), intent(inout) :: tensors(inputs + outputs)
    integer, intent(in), optional :: layout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int) :: status
    integer :: order, i

    order = tenon_features_first
    if (present(layout)) order = layout
    if (.not. c_associated(model%engine)) then
      call fail(tenon_invalid_input, "the model is not loaded", stat, errmsg)
    else if (order < tenon_features_first .or. order > tenon_whole) then
      call fail(tenon_invalid_input, "the layout is none of tenon_features_first, "// &
                "tenon_samples_first and tenon_whole", stat, errmsg)
    else if (are_usable(tensors, stat, errmsg)) then
      do i = 1, merge(0, size(tensors), order == tenon_samples_first)
        call reverse_axes(tensors(i))
      end do
      if (order == tenon_whole) then
        status = c_run(model%engine, tensors, int(inputs, c_size_t), &
                       tensors(inputs + 1:), int(outputs, c_size_t))
      else
        status = c_run_samples(model%engine, tensors, int(inputs, c_size_t), &
                               tensors(inputs + 1:), int(outputs, c_size_t))
      end if
      if (present(stat)) stat = tenon_ok
      if (status /= tenon_ok) call explain(status, order, stat, errmsg)
    end if
  end subroutine

  recursive logical function are_usable(tensors, stat, errmsg)
    type(c_tensor), intent(in) :: tensors(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    are_usable = all(tensors%rank >= 0)
    if (any(tensors%rank == too_many_axes)) then
      call fail(tenon_unsupported, "an array has more than 5 axes", stat, errmsg)
    else if (any(tensors%rank == uneven_strides)) then
      call fail(tenon_unsupported, "an array's strides are not whole elements", stat, errmsg)
    end if
  end function

  recursive subroutine create_context(context, model, stat, errmsg)
    class(tenon_context), intent(inout) :: context
    type(tenon_model), intent(in) :: model
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call context%free()
    call report(c_context_create(model%engine, context%context), stat, errmsg)
  end subroutine

  recursive subroutine free_context(context)
    class(tenon_context), intent(inout) :: context
    call c_context_destroy(context%context)
    context%context = c_null_ptr
  end subroutine

  recursive subroutine bind_output(context, output, input, stat, errmsg)
    class(tenon_context), intent(inout) :: context
    character(*), intent(in) :: output, input
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(c_context_bind(context%context, trim(output)//c_null_char, &
                               trim(input)//c_null_char), stat, errmsg)
  end subroutine

  recursive subroutine drop_last(context, positions, stat, errmsg)
    class(tenon_context), intent(inout) :: context
    integer, intent(in) :: positions
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(c_context_drop_last(context%context, int(positions, c_int64_t)), stat, errmsg)
  end subroutine

  ! It takes whole tensors, as the layout tenon_whole does.
  recursive subroutine run_context(context, inputs, outputs, stat, errmsg)
    class(tenon_context), intent(inout) :: context
    type(tenon_array), intent(in) :: inputs(:)
    type(tenon_array) :: outputs(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_tensor) :: tensors(size(inputs) + size(outputs))
    integer(c_int) :: status
    integer :: i
    tensors(:size(inputs)) = inputs%tensor
    tensors(size(inputs) + 1:) = outputs%tensor
    if (.not. are_usable(tensors, stat, errmsg)) return
    do i = 1, size(tensors)
      call reverse_axes(tensors(i))
    end do
    status = c_context_run(context%context, tensors, size(inputs, kind=c_size_t), &
                           tensors(size(inputs) + 1:), size(outputs, kind=c_size_t))
    if (present(stat)) stat = tenon_ok
    if (status /= tenon_ok) call explain(status, tenon_whole, stat, errmsg)
  end subroutine

  recursive subroutine explain(status, order, stat, errmsg)
    integer(c_int), intent(in) :: status
    integer, intent(in) :: order
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: message
    call copy_text(c_error_message(), message)
    if (order /= tenon_samples_first .and. index(message, "[") > 0) then
      message = message//" (these shapes have Fortran's axes reversed"
      if (order == tenon_features_first) &
        message = message//"; x(sample, feature) needs layout=tenon_samples_first"
      message = message//")"
    end if
    call fail(status, message, stat, errmsg)
  end subroutine

end module
