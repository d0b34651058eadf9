! An adjoint through the runtime and through a generated module, learning with each, and a bound state.
program derivatives
  use tenon
  use Back_fortran
  use Learn_fortran
  implicit none
  type(tenon_model) :: model
  type(tenon_context) :: context
  type(Back_model) :: back
  type(Learn_model) :: learn
  real, target :: x(2, 1) = reshape([1, 2], [2, 1]), seed(2, 1) = reshape([3, 5], [2, 1])
  real, target :: y(2, 1), adjoint(2, 1), w(2, 2), slopes(2, 2), total(2)
  real :: packed(4), parameters(Learn_num_parameters), results(6)
  integer :: i, stat

  call model%load("swap.onnx", options=["derive=adjoint:x"])
  call model%run([tenon_array(x), tenon_array(seed)], [tenon_array(y), tenon_array(adjoint)])
  print "(4f6.1)", y, adjoint
  call back%load()
  call back%run([x, seed], packed)
  print "(4f6.1)", packed

  call model%load("swap.onnx", options=[character(17) :: "derive=gradient:w", "override=w"])
  w = 1
  call model%run([tenon_array(x), tenon_array(w)], [tenon_array(y), tenon_array(slopes)], tenon_whole)
  print "(6f6.1)", y, slopes

  call learn%load()
  call learn%get_parameters(parameters)
  call learn%run(x(:, 1), results)
  call learn%set_parameters(parameters - results(3:))
  call learn%run(x(:, 1), results)
  print "(2f6.1)", results(:2)
  call learn%set_parameters(packed(:3), stat)
  if (stat == 0) error stop "too few parameters"

  call model%load("sum.onnx")
  call context%create(model)
  call context%bind("next", "state")
  call context%run([tenon_array(x(:, 1)), tenon_array(seed(:, 1))], [tenon_array(total), tenon_none])
  do i = 1, 2
    call context%run([tenon_array(x(:, 1)), tenon_none], [tenon_array(total), tenon_none])
  end do
  print "(2f6.1)", total
  call context%bind("next", "nothing", stat)
  if (stat /= tenon_invalid_input) error stop "an unknown input"
  call context%drop_last(1, stat)
  if (stat /= tenon_invalid_input) error stop "a state that does not grow"
  call context%free()
end program
