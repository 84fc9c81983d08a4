using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;

static class TreeportDriver
{
    static void Show(Func<object> call)
    {
        try { Console.WriteLine(call()); }
        catch (ArgumentException error) { Console.WriteLine(error.Message); }
    }

    static void Main()
    {
        var commas = (CultureInfo)CultureInfo.InvariantCulture.Clone();
        commas.NumberFormat.NumberDecimalSeparator = ",";
        commas.NumberFormat.NumberGroupSeparator = ".";
        CultureInfo.CurrentCulture = commas;
        var row = new Dictionary<string, object> { ["age"] = 1m, ["income"] = DBNull.Value, ["colour"] = "red", ["member"] = true, ["id"] = "x" };
        var padded = new Dictionary<string, object>(row) { ["age"] = 0.9500000000000000000000m };
        if (Model.Encode(padded)[0] != 0.95)
        {
            throw new Exception("A decimal must become the nearest double, in any culture.");
        }
        CultureInfo.CurrentCulture = CultureInfo.InvariantCulture;
        Show(() => Model.PredictProba(row)[0]);
        Show(() => Model.Predict(row));
        Show(() => Enumerable.Range(0, 4000).AsParallel().All(i =>
        {
            double[] numbers = { i % 7 - 3, i % 5, i % 3, i % 2 }, output = new double[Model.OutputCount];
            Model.ScoreBatch(numbers, output);
            return output.SequenceEqual(Model.Score(numbers));
        }));
        Show(() => Model.Score(new double[3]));
        Show(() => { Model.ScoreBatch(new double[8], new double[1]); return ""; });
        Show(() => Model.Predict(new Dictionary<string, int> { ["age"] = 1 }));
        row["age"] = "old";
        Show(() => Model.Predict(row));
    }
}
