// Stands for a hand-made cell: y = total + |a - b|.
// It uses one subtractor, and gives the negation's carry to the adder that follows.
module sad_cell #(
    parameter int WIDTH = 8,
    parameter int TOTAL = 16
) (
    input  logic [WIDTH-1:0] a,
    input  logic [WIDTH-1:0] b,
    input  logic [TOTAL-1:0] total,
    output logic [TOTAL-1:0] y
);
  logic [WIDTH:0] difference;
  logic negative;
  logic [WIDTH-1:0] ones_complement;
  /* verilator lint_off UNUSEDSIGNAL */
  logic [TOTAL:0] sum;
  /* verilator lint_on UNUSEDSIGNAL */

  assign difference = {1'b0, a} - {1'b0, b};
  assign negative = difference[WIDTH];
  assign ones_complement = difference[WIDTH-1:0] ^ {WIDTH{negative}};
  assign sum = {total, 1'b1} + {TOTAL'(ones_complement), negative};
  assign y = sum[TOTAL:1];
endmodule
