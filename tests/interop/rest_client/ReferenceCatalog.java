import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.File;
import java.io.IOException;
import java.lang.reflect.Method;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import org.apache.iceberg.Files;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.CatalogHandlers;
import org.apache.iceberg.rest.RESTUtil;
import org.apache.iceberg.rest.requests.*;
import org.apache.iceberg.shaded.com.fasterxml.jackson.databind.ObjectMapper;

/**
 * Iceberg's own request handlers on loopback. Arguments: a folder, a token, and an OAuth client's secret.
 *
 * <p>Each warehouse that is asked for is a new catalog under its own prefix. The one named "tables-only" offers
 * neither views nor commits of several tables, and "legacy" lists no endpoints.
 */
public class ReferenceCatalog {
  static final String PAGE_SIZE = "2";
  static final Map<String, Integer> STATUSES = Map.of(
      "NoSuchNamespaceException", 404, "NoSuchTableException", 404, "NoSuchViewException", 404,
      "NotFoundException", 404, "AlreadyExistsException", 409, "CommitFailedException", 409,
      "NamespaceNotEmptyException", 409, "IllegalArgumentException", 400, "ValidationException", 400,
      "SecurityException", 401);
  static final Map<String, JdbcCatalog> catalogs = new ConcurrentHashMap<>();
  static final Set<String> tokens = ConcurrentHashMap.newKeySet();
  static ObjectMapper json;
  static String folder;
  static String clientSecret;

  public static void main(String[] arguments) throws Exception {
    folder = arguments[0];
    tokens.add("Bearer " + arguments[1]);
    clientSecret = arguments[2];
    Method mapper = Class.forName("org.apache.iceberg.rest.RESTObjectMapper").getDeclaredMethod("mapper");
    mapper.setAccessible(true);
    json = (ObjectMapper) mapper.invoke(null);
    HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 128);
    server.createContext("/api/v1/", ReferenceCatalog::serve);
    server.setExecutor(Executors.newFixedThreadPool(8));
    server.start();
    System.out.println(server.getAddress().getPort());
    // It ends with the process that started it.
    System.in.readAllBytes();
    System.exit(0);
  }

  static void serve(HttpExchange exchange) throws IOException {
    int status = 200;
    Object answer;
    try {
      answer = answer(exchange);
    } catch (Exception error) {
      String type = error.getClass().getSimpleName();
      status = STATUSES.getOrDefault(type, 500);
      answer = Map.of("error", Map.of("message", "" + error.getMessage(), "type", type, "code", status));
    }
    try (exchange) {
      byte[] body = answer == null ? new byte[0] : json.writeValueAsBytes(answer);
      exchange.sendResponseHeaders(answer == null ? 204 : status, answer == null ? -1 : body.length);
      exchange.getResponseBody().write(body);
    }
  }

  static Object answer(HttpExchange exchange) throws IOException {
    List<String> path = List.of(exchange.getRequestURI().getRawPath().substring("/api/v1/".length()).split("/"));
    String query = exchange.getRequestURI().getRawQuery();
    Map<String, String> parameters = query == null ? Map.of() : RESTUtil.decodeFormData(query);
    String body = new String(exchange.getRequestBody().readAllBytes(), StandardCharsets.UTF_8);
    if (path.equals(List.of("oauth", "tokens"))) {
      return grant(RESTUtil.decodeFormData(body));
    }
    if (!tokens.contains("" + exchange.getRequestHeaders().getFirst("Authorization"))) {
      throw new SecurityException("Unknown token");
    }
    if (path.equals(List.of("config"))) {
      return config(parameters.get("warehouse"));
    }
    JdbcCatalog catalog = catalogs.get(path.get(1));
    synchronized (catalog) {
      return route(catalog, exchange.getRequestMethod(), path.subList(2, path.size()), parameters, body);
    }
  }

  static Object grant(Map<String, String> form) {
    if (!"client_credentials".equals(form.get("grant_type")) || !clientSecret.equals(form.get("client_secret"))) {
      throw new SecurityException("Unknown client");
    }
    String token = UUID.randomUUID().toString();
    tokens.add("Bearer " + token);
    return Map.of("access_token", token, "token_type", "bearer", "expires_in", 3600);
  }

  static Object config(String warehouse) {
    if (warehouse == null) {
      throw new IllegalArgumentException("Name a warehouse");
    }
    catalogs.computeIfAbsent(warehouse, name -> {
      JdbcCatalog catalog = new JdbcCatalog(properties -> new LocalFiles(), null, true);
      catalog.initialize(name, Map.of(
          "uri", "jdbc:sqlite::memory:", "clients", "1", "jdbc.schema-version", "V1",
          "warehouse", folder + "/" + name));
      return catalog;
    });
    List<String> endpoints = new ArrayList<>(List.of(
        "GET namespaces", "POST namespaces", "GET namespaces/{namespace}", "DELETE namespaces/{namespace}",
        "POST namespaces/{namespace}/properties", "POST namespaces/{namespace}/register"));
    boolean tablesOnly = warehouse.equals("tables-only");
    for (String kind : tablesOnly ? List.of("table") : List.of("table", "view")) {
      String all = "namespaces/{namespace}/" + kind + "s", one = all + "/{" + kind + "}";
      endpoints.addAll(List.of(
          "GET " + all, "POST " + all, "GET " + one, "POST " + one, "DELETE " + one, "POST " + kind + "s/rename"));
    }
    if (!tablesOnly) {
      endpoints.add("POST transactions/commit");
    }
    endpoints.replaceAll(endpoint -> endpoint.replace(" ", " /v1/{prefix}/"));
    Map<String, Object> config =
        new HashMap<>(Map.of("defaults", Map.of(), "overrides", Map.of("prefix", "lakes/" + warehouse)));
    if (!warehouse.equals("legacy")) {
      config.put("endpoints", endpoints);
    }
    return config;
  }

  static Object route(
      JdbcCatalog catalog, String method, List<String> path, Map<String, String> parameters, String body)
      throws IOException {
    List<String> shape = new ArrayList<>(path);
    Namespace namespace = null;
    TableIdentifier name = null;
    if (path.get(0).equals("namespaces") && path.size() > 1) {
      namespace = RESTUtil.decodeNamespace(shape.set(1, "*"));
      name = path.size() > 3 ? TableIdentifier.of(namespace, RESTUtil.decodeString(shape.set(3, "*"))) : null;
    }
    String page = parameters.getOrDefault("pageToken", "");
    switch (method + " " + String.join("/", shape)) {
      case "GET namespaces":
        String parent = parameters.get("parent");
        return CatalogHandlers.listNamespaces(
            catalog, parent == null ? Namespace.empty() : Namespace.of(parent.split("\u001f")), page, PAGE_SIZE);
      case "POST namespaces":
        return CatalogHandlers.createNamespace(catalog, json.readValue(body, CreateNamespaceRequest.class));
      case "GET namespaces/*":
        return CatalogHandlers.loadNamespace(catalog, namespace);
      case "POST namespaces/*/properties":
        return CatalogHandlers.updateNamespaceProperties(
            catalog, namespace, json.readValue(body, UpdateNamespacePropertiesRequest.class));
      case "POST namespaces/*/register":
        return CatalogHandlers.registerTable(catalog, namespace, json.readValue(body, RegisterTableRequest.class));
      case "GET namespaces/*/tables":
        return CatalogHandlers.listTables(catalog, namespace, page, PAGE_SIZE);
      case "POST namespaces/*/tables":
        CreateTableRequest create = json.readValue(body, CreateTableRequest.class);
        if (create.location() != null && !create.location().startsWith(folder)) {
          throw new IllegalArgumentException("This catalog chooses the locations");
        }
        return create.stageCreate()
            ? CatalogHandlers.stageTableCreate(catalog, namespace, create)
            : CatalogHandlers.createTable(catalog, namespace, create);
      case "GET namespaces/*/tables/*":
        return CatalogHandlers.loadTable(catalog, name);
      case "POST namespaces/*/tables/*":
        return CatalogHandlers.updateTable(catalog, name, json.readValue(body, UpdateTableRequest.class));
      case "GET namespaces/*/views":
        return CatalogHandlers.listViews(catalog, namespace, page, PAGE_SIZE);
      case "POST namespaces/*/views":
        return CatalogHandlers.createView(catalog, namespace, json.readValue(body, CreateViewRequest.class));
      case "GET namespaces/*/views/*":
        return CatalogHandlers.loadView(catalog, name);
      case "POST namespaces/*/views/*":
        return CatalogHandlers.updateView(catalog, name, json.readValue(body, UpdateTableRequest.class));
      case "DELETE namespaces/*":
        CatalogHandlers.dropNamespace(catalog, namespace);
        return null;
      case "DELETE namespaces/*/tables/*":
        CatalogHandlers.dropTable(catalog, name);
        return null;
      case "DELETE namespaces/*/views/*":
        CatalogHandlers.dropView(catalog, name);
        return null;
      case "POST tables/rename":
        CatalogHandlers.renameTable(catalog, json.readValue(body, RenameTableRequest.class));
        return null;
      case "POST views/rename":
        CatalogHandlers.renameView(catalog, json.readValue(body, RenameTableRequest.class));
        return null;
      case "POST transactions/commit":
        // One table after the other, which is atomic enough while no requirement fails.
        for (UpdateTableRequest change : json.readValue(body, CommitTransactionRequest.class).tableChanges()) {
          CatalogHandlers.updateTable(catalog, change.identifier(), change);
        }
        return null;
      default:
        throw new UnsupportedOperationException(method + " " + path);
    }
  }

  static class LocalFiles implements FileIO {
    public InputFile newInputFile(String path) {
      return Files.localInput(path);
    }

    public OutputFile newOutputFile(String path) {
      return Files.localOutput(path);
    }

    public void deleteFile(String path) {
      new File(path).delete();
    }
  }
}
