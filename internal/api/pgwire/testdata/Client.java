import java.math.BigDecimal;
import java.sql.*;

/** Lists the tables and their columns, and runs a join. */
public class Client {
    static void show(ResultSet rows, String... columns) throws SQLException {
        while (rows.next()) {
            String[] values = new String[columns.length];
            for (int i = 0; i < values.length; i++) {
                Object value = rows.getObject(columns[i]);
                if (value instanceof Timestamp time) {
                    value = time.toString().replaceAll("\\.0$", "");
                }
                values[i] = value == null ? "∅" : value.toString();
            }
            System.out.println(String.join("|", values));
        }
    }

    public static void main(String[] args) throws SQLException {
        try (Connection c = DriverManager.getConnection(args[0], "ann", args[1])) {
            DatabaseMetaData meta = c.getMetaData();
            show(meta.getTables(null, c.getSchema(), "%", new String[] {"TABLE"}), "TABLE_NAME");
            c.setReadOnly(true);
            c.setAutoCommit(false);
            PreparedStatement join = c.prepareStatement(args[2].replaceAll("\\$\\d", "?"));
            join.setFetchSize(2);
            // After five times the driver prepares it under a name, and asks for binary values.
            for (int run = 1; run <= 7; run++) {
                join.setBigDecimal(1, new BigDecimal("-0.051"));
                join.setDate(2, Date.valueOf("2002-01-01"));
                join.setLong(3, 9007199254740994L);
                join.setString(4, "x' OR ''='");
                ResultSet rows = join.executeQuery();
                if (run == 1 || run == 7) {
                    show(rows, "id", "name", "born", "cost", "taken", "serial");
                }
            }
            c.commit();
            show(meta.getColumns(null, "public", "results", "%"), "COLUMN_NAME", "TYPE_NAME", "DATA_TYPE");
            show(meta.getColumns(null, "public", "results", "cost"), "COLUMN_SIZE", "DECIMAL_DIGITS");
            show(meta.getSchemas(), "TABLE_SCHEM");
            show(meta.getPrimaryKeys(null, "public", "results"), "COLUMN_NAME");
            show(meta.getImportedKeys(null, "public", "results"), "FK_NAME");
            show(meta.getIndexInfo(null, "public", "results", false, false), "INDEX_NAME");
            show(meta.getFunctions(null, "public", "%"), "FUNCTION_NAME");
            System.out.println(meta.getTypeInfo().next() + " " + meta.getSQLKeywords().contains("qualify") + " " + c.isValid(60) + " " + c.getTransactionIsolation());

            PreparedStatement at = c.prepareStatement("SELECT list(id) AS ids FROM results WHERE taken = ? AND id = ANY(?)");
            at.setTimestamp(1, Timestamp.valueOf("2026-02-03 04:05:06"));
            at.setArray(2, c.createArrayOf("int8", new Long[] {1L, 2L}));
            ResultSet found = at.executeQuery();
            found.next();
            System.out.println(java.util.Arrays.toString((Long[]) found.getArray(1).getArray()));
        }
    }
}
