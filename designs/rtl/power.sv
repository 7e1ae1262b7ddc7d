// x to the power of exp, modulo 2**32, two cycles later. It stands in for a vendor's hard block.
// The first cycle makes the squares; the second multiplies those that the exponent asks for.
/* verilator lint_off DECLFILENAME */
module Power #(
    parameter int exp = 1,
    parameter mode = "exp"
) (
    input  logic        clk,
    input  logic [31:0] x,
    output logic [31:0] y
);
  localparam int SQUARES = exp > 1 ? $clog2(exp + 1) : 1;

  if (mode != "exp") begin : unknown_mode
    $error("Power has only the mode exp");
  end

  function automatic logic [32*SQUARES-1:0] squares_of(input logic [31:0] base);
    logic [31:0] square;
    square = base;
    for (int i = 0; i < SQUARES; i++) begin
      squares_of[32*i+:32] = square;
      square = square * square;
    end
  endfunction

  function automatic logic [31:0] product_of(input logic [32*SQUARES-1:0] factors);
    product_of = 1;
    for (int i = 0; i < SQUARES; i++) if (exp[i]) product_of = product_of * factors[32*i+:32];
  endfunction

  logic [32*SQUARES-1:0] squares;

  initial begin
    squares = '0;
    y = '0;
  end

  always @(posedge clk) begin
    squares <= squares_of(x);
    y <= product_of(squares);
  end
endmodule
