import java.util.*;
import java.util.function.Supplier;
import java.util.stream.IntStream;

public class TreeportDriver {
    static void show(Supplier<Object> call) {
        try {
            System.out.println(call.get());
        } catch (IllegalArgumentException error) {
            System.out.println(error.getMessage());
        }
    }

    public static void main(String[] arguments) {
        Map<String, Object> row = new HashMap<>(Map.of("age", 1, "colour", "red", "member", true, "id", "x"));
        row.put("income", null);
        Map<String, Object> gaps = new HashMap<>(row);
        gaps.put("colour", Double.NaN);
        if (!Double.isNaN(Model.encode(gaps)[2])) {
            throw new AssertionError("NaN is missing for text too.");
        }
        show(() -> Model.predictProba(row)[0]);
        show(() -> Model.predict(row));
        show(() -> IntStream.range(0, 4000).parallel().allMatch(i -> {
            double[] numbers = {i % 7 - 3, i % 5, i % 3, i % 2}, out = new double[Model.OUTPUT_COUNT];
            Model.scoreBatch(numbers, out);
            return Arrays.equals(out, Model.score(numbers));
        }));
        show(() -> Model.score(new double[3]));
        show(() -> { Model.scoreBatch(new double[8], new double[1]); return ""; });
        show(() -> Model.predict(Map.of("age", 1)));
        row.put("age", "old");
        show(() -> Model.predict(row));
    }
}
